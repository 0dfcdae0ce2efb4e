import type { SyntaxNode, Word } from 'unbash'
import { mayShowVariable } from './variables.ts'
import { programOf, type ShellWord, wordsOf } from './words.ts'

/** The warnings that a line can carry. No rule or grant lets such a line through. */
export const warnings = {
  unparsed: 'The line could not be parsed, so what it would run is not known.',
  tooLarge: 'The line is too long or too deeply nested to be checked.',
  invisible: 'The line holds control characters, so it may not be what it looks like.',
  substitution: 'The line runs a command through substitution.',
  evaluation: 'The line has an expression that bash evaluates, which can run hidden commands.',
  definition: 'The line defines a function or variable that can change what a command means.',
  variable: 'The line changes a variable that decides what later commands run or read, unasked.',
  exposure: 'The line feeds in, tests or loops over a variable, which may hold a secret.',
  processEntry: "The line names the insides of a running process, which may hold the host's keys.",
  unknownCommand: 'The name of a command is only known once the line runs.',
  destructive: 'The line chains a destructive command with others.',
} as const

/** Characters that move the cursor, reorder text or cannot be seen. */
export const invisible = /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}]/u

/** The warning that a piece of syntax earns by itself. */
export function warningFor(node: SyntaxNode): string | undefined {
  switch (node.type) {
    case 'Script':
      return node.errors?.length ? warnings.unparsed : undefined
    case 'HereDoc':
      if (!node.closing) return warnings.unparsed
      if (node.delimiter?.quoted) return undefined
      return mayShowVariable(node.body.text) ? warnings.exposure : undefined
    case 'HereString':
      return exposureBy(node.target ? [node.target] : [])
    case 'Case':
      return exposureBy([node.word, ...node.items.flatMap(item => item.pattern)])
    case 'Literal':
      // Bash joins the lines first, and may then find an expansion.
      return node.text.includes('$\\\n') ? warnings.unparsed : undefined
    case 'CommandExpansion':
    case 'ProcessSubstitution':
      return warnings.substitution
    case 'ArithmeticExpansion':
    case 'ArithmeticCommand':
    case 'ArithmeticFor':
    case 'TestCommand':
      return warnings.evaluation
    case 'ParameterExpansion': {
      const operator = node.operation?.operator ?? ':-'
      const plain = !node.index && node.prefix !== '!' && /^(:?[-+]|##?|%%?)$/.test(operator)
      // Whether quotes protect a substitution here depends on what surrounds the expansion.
      return plain && !/[(`]/.test(node.text) ? undefined : warnings.evaluation
    }
    case 'Assignment':
      return node.index || node.value.type === 'ArrayValue' ? warnings.evaluation : undefined
    case 'For':
      // Variables that programs heed, such as PATH and http_proxy, have capitals or underscores.
      if (!/^[a-z][a-z\d]*$/.test(node.name.text)) return warnings.definition
      return exposureBy(node.wordlist ?? [])
    case 'Function':
    case 'Coproc':
    case 'Select':
    case 'FileDescriptorVariable':
      return warnings.definition
    default:
      return undefined
  }
}

/** For words that belong to no command, so that no command's verdict covers them. */
function exposureBy(words: readonly Word[]): string | undefined {
  const unknown = words.flatMap(wordsOf).filter(word => word.value === undefined)
  return unknown.some(word => mayShowVariable(word.text)) ? warnings.exposure : undefined
}

const processEntry = /\bproc\/+[^\s/]+\/+(task\b|environ\b|mem\b|fd\b|cmdline\b|\w*[*?[{$])/

/** Whether a command names a process's variables, arguments, memory or open files. */
export function namesProcessEntry(words: readonly ShellWord[]): boolean {
  return words.some(({ value, text }) => processEntry.test(value ?? text.replace(/["']/g, '')))
}

const destroyers = /^(rm|shred|dd|truncate|wipefs|mkfs(\..+)?)$/
const destructiveGit = [
  ['clean', /^(-\w*f|--force)/],
  ['reset', /^--hard$/],
  ['push', /^(-\w*[fd]|--force|--delete|--mirror|[+:])/],
  ['checkout', /^(--|\.|-f|--force)$/],
  ['switch', /^(-\w*[fC]|--force|--discard-changes)/],
  ['restore', /^(\.|-W|--worktree)$/],
  ['branch', /^-\w*D/],
  ['stash', /^(drop|clear)$/],
] as const

/** Whether a command throws away what may not be had back. */
export function isDestructive(words: readonly ShellWord[]): boolean {
  const program = programOf(words[0])
  const args = words.slice(1).map(word => word.value ?? '')
  if (program === 'find') return args.includes('-delete')
  if (program !== 'git') return destroyers.test(program)
  return destructiveGit.some(
    ([name, how]) => args.includes(name) && args.some(arg => how.test(arg)),
  )
}
