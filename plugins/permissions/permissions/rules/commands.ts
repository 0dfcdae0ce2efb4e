import { matchesWildcard } from 'taploop/kit'
import type { SimpleCommand } from 'taploop/kit/permissions'
import { programOf, type ShellWord, splitGit, textOfWords } from 'taploop/kit/permissions'
import { plainText } from './lookalikes.ts'

/** Variables that choose no program, library or file, so a rule may look past them. */
const harmlessVariable =
  /^(CI|(NODE|RAILS|MIX)_ENV|NO_COLOR|FORCE_COLOR|TERM|COLUMNS|TZ|LANG|LC_[A-Z]+|DEBUG|RUST_(LOG|BACKTRACE)|PYTHON(UNBUFFERED|DONTWRITEBYTECODE)|GO(OS|ARCH)|CGO_ENABLED)=[\w.,:*+-]*$/

/** The `find` actions that run or write, for which a rule must say more than `find *`. */
const findAction = /^-(exec|ok|delete|fprint|fls)/

/** Whether the variables in front of a command leave it what it is. */
export function setsNothingRisky({ assignments }: SimpleCommand): boolean {
  return assignments.every(({ value }) => harmlessVariable.test(value ?? ''))
}

/** `ls *` and `ls:*` match `ls` and `ls -l`, but not `lsof`. */
export function matchesCommand(specifier: string, text: string): boolean {
  const pattern = specifier.replace(/:\*$/, ' *')
  if (matchesWildcard(pattern, text)) return true
  return pattern.endsWith(' *') && matchesWildcard(pattern.slice(0, -2), text)
}

/** Whether an allow rule covers a command. It is taken narrowly. */
export function allows(specifier: string, command: SimpleCommand): boolean {
  const { assignments, written, words } = command
  if (programOf(words[0]) === 'find' && specifier.includes('*')) {
    const acts = words.some(({ value }) => value === undefined || findAction.test(value))
    if (acts && textOfWords(words) !== specifier) return false
  }
  const matches = (some: readonly ShellWord[]): boolean =>
    some.length > 0 &&
    [some, withPathUnquoted(some)].some(each => matchesCommand(specifier, textOfWords(each)))
  if (setsNothingRisky(command) && matches(words)) return true
  // A rule may spell out a variable or wrapper, but `timeout *` is no leave to run anything.
  const whole = [...assignments, ...written]
  const name = words[0] ? whole.indexOf(words[0]) : 0
  return matches(whole) && !matches(whole.slice(0, name))
}

/** Plugins put a script's path in quotes, and name it without them in their `allowed-tools`. */
function withPathUnquoted(words: readonly ShellWord[]): readonly ShellWord[] {
  const [first, ...rest] = words
  const [, , text] = /^(["'])(\.{0,2}\/[\w./@+-]+)\1$/.exec(first?.text ?? '') ?? []
  return first && text ? [{ ...first, text }, ...rest] : words
}

/** Whether a deny or ask rule covers a command, however that is spelled. */
export function refuses(
  specifier: string,
  { assignments, written, words }: SimpleCommand,
): boolean {
  const spellings = [[...assignments, ...written], written, words].flatMap(some => [
    textOfWords(some),
    plainSpelling(some).join(' '),
  ])
  spellings.push(plainSpelling(withoutGitOptions(words)).join(' '))
  return spellings.some(
    text => matchesCommand(specifier, text) || matchesCommand(specifier, plainText(text)),
  )
}

/** Whether a deny or ask rule could cover a command once its unknown words are known. */
export function mightRefuse(specifier: string, command: SimpleCommand): boolean {
  const words = withoutGitOptions(command.words)
  const unknown = words.findIndex(word => word.value === undefined || word.pattern)
  if (unknown < 0) return false
  if (unknown === 0) return true
  const known = `${plainSpelling(words.slice(0, unknown)).join(' ')} `
  const [start = '', ...wild] = specifier.replace(/:\*$/, ' *').split('*')
  return start.startsWith(known) || (wild.length > 0 && known.startsWith(start))
}

function plainSpelling(words: readonly ShellWord[]): string[] {
  return words.map((word, at) => (at === 0 ? programOf(word) : word.value) || word.text)
}

/** `git -C app push` is `git push`. */
function withoutGitOptions(words: readonly ShellWord[]): readonly ShellWord[] {
  if (programOf(words[0]) !== 'git') return words
  const { rest } = splitGit(words.slice(1).map(word => word.value ?? ''))
  return [...words.slice(0, 1), ...words.slice(words.length - rest.length)]
}
