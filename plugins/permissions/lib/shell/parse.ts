import { withCpuLimit, yieldThread } from 'taploop/kit'
import type * as Unbash from 'unbash'
import { type Exits, either, exitsOf, lost, staysIn, union } from './cd-paths.ts'
import { invisible, isDestructive, warningFor, warnings } from './flags.ts'
import { launchedCommands, launchedLine, unwrapped } from './launchers.ts'
import type { ParsedLine, Redirect, Setting, SimpleCommand } from './line.ts'
import { fedNames, rounds, splitExec } from './repeats.ts'
import { changesMeaning } from './variables.ts'
import { literalText, type ShellWord, unknownWord, wordsOf } from './words.ts'

const limits = { characters: 200_000, commands: 500, redirects: 500, words: 2000 }
/** Of all commands together, once braces and loops are expanded. */
const totals = { words: 10_000, characters: 1_000_000 }
/** Nesting multiplies the work of parsing, so a longer line than this gets a limit on it. */
const [maxUntimedChars, parseMs] = [500, 100]
/** Loaded on first use, and kept: each `import()` resolves the name anew. */
let parser: typeof Unbash | undefined

/** Finds every command and redirect in a line. What it cannot follow, it warns of. */
export async function parseLine(line: string): Promise<ParsedLine> {
  parser ??= await import('unbash')
  const unbash = parser
  const start = { cdPaths: [[]] }
  let walk = new Walk(unbash)
  const parse = (): void => {
    walk = new Walk(unbash)
    if (invisible.test(line)) walk.warnings.add(warnings.invisible)
    walk.line(line, start)
    // Evaluation can run a substitution that stands in quotes.
    if (walk.warnings.has(warnings.evaluation) && /'[^']*(\$\(|`)/.test(line))
      walk.unknownCommand(start)
  }
  const giveUp = (): never => {
    throw new RangeError()
  }
  await yieldThread()
  try {
    if (line.length > limits.characters) giveUp()
    if (line.length <= maxUntimedChars) parse()
    else withCpuLimit(parseMs, parse, giveUp)
    if (fitting(walk.commands) < walk.commands.length) giveUp()
  } catch (error) {
    // One of the limits, or the stack's own.
    if (!(error instanceof RangeError)) throw error
    walk.commands.splice(fitting(walk.commands))
    walk.warnings.add(warnings.tooLarge)
    // The rest may run, read and write anything, and deny rules must get to object.
    walk.unknownCommand(start)
    const unseen = { ...start, indirect: true, target: unknownWord }
    walk.redirects.push({ ...unseen, kind: 'read' }, { ...unseen, kind: 'edit', truncates: true })
  }
  const { commands, redirects } = walk
  const chained = commands.filter(command => !command.indirect).length > 1
  if (chained && commands.some(({ words }) => isDestructive(words)))
    walk.warnings.add(warnings.destructive)
  return { commands, redirects, warnings: [...walk.warnings], startsJob: walk.startsJob }
}

/** How many of the commands stay within the totals. */
function fitting(commands: readonly SimpleCommand[]): number {
  let { words, characters } = totals
  const excess = commands.findIndex(({ written }) => {
    words -= written.length
    for (const { text, value = text } of written) characters -= value.length
    return words < 0 || characters < 0
  })
  return excess < 0 ? commands.length : excess
}

class Walk {
  readonly commands: SimpleCommand[] = []
  readonly redirects: Redirect[] = []
  readonly warnings = new Set<string>()
  startsJob = false
  readonly #unbash: typeof Unbash
  /** The variable of each `for` loop so far. */
  readonly #loops: string[] = []

  constructor(unbash: typeof Unbash) {
    this.#unbash = unbash
  }

  /** Statements run in turn, but a faulty expansion skips those up to the next line feed. */
  line(text: string, setting: Setting): void {
    const script = this.#unbash.parse(text)
    this.#flag(script, setting)
    let { cdPaths } = setting
    let sinceLineFeed: Setting['cdPaths'] = []
    for (const [at, statement] of script.commands.entries()) {
      const gap = at === 0 ? '' : text.slice(script.commands[at - 1]?.end, statement.pos)
      if (gap.includes('\n')) cdPaths = sinceLineFeed
      if (/(?<!\\)\n/.test(gap)) sinceLineFeed = []
      const { ok, failed } = this.#visit(statement, { ...setting, cdPaths })
      cdPaths = union(ok, failed)
      sinceLineFeed = union(sinceLineFeed, cdPaths)
    }
  }

  /** Records that something runs which cannot be named, so that deny rules can object. */
  unknownCommand(setting: Setting): void {
    const words = [unknownWord]
    this.commands.push({ ...setting, indirect: true, assignments: [], written: words, words })
  }

  #flag(node: Unbash.SyntaxNode, setting: Setting): void {
    const warning = warningFor(node)
    if (warning) this.warnings.add(warning)
    if (warning === warnings.unparsed) this.unknownCommand(setting)
  }

  #visit(node: Unbash.SyntaxNode, setting: Setting): Exits {
    const stays = either(setting.cdPaths)
    this.#flag(node, setting)
    switch (node.type) {
      case 'Command':
        return this.#command(node, setting)
      case 'Redirect':
        this.#redirect(node, setting)
        return this.#children(node, setting)
      case 'Redirected': {
        for (const redirect of node.redirects) this.#visit(redirect, setting)
        const { ok, failed } = this.#visit(node.command, fedBy(node.redirects, setting))
        return { ok, failed: union(failed, setting.cdPaths) }
      }
      case 'Statement': {
        if (!node.background) return this.#visit(node.command, setting)
        this.startsJob = true
        // In the background, it may be cut off from the pipe.
        this.#visit(node.command, { ...setting, input: setting.input && 'redirect' })
        return stays
      }
      case 'AndOr':
        return this.#andOr(node, setting)
      case 'Pipeline':
        if (node.commands.length < 2) return this.#children(node, setting)
        this.#pipeline(node, setting)
        return stays
      case 'Subshell':
      case 'CommandExpansion':
      case 'ProcessSubstitution':
        this.#children(node, setting)
        return stays
      case 'For':
      case 'While':
      case 'ArithmeticFor': {
        // After a round that changes folder, the next one starts who knows where.
        const exits = node.type === 'For' ? this.#for(node, setting) : this.#children(node, setting)
        if (staysIn(setting.cdPaths, exits) || setting.cdPaths.includes(lost)) return exits
        return this.#children(node, { ...setting, cdPaths: union(exits.ok, [lost]) })
      }
      case 'DoubleQuoted':
        for (const part of node.parts) {
          if (part.type !== 'CommandExpansion' || literalText(part) === undefined)
            this.#visit(part, setting)
        }
        return stays
      default:
        return this.#children(node, setting)
    }
  }

  /** Any child may be skipped, so each adds to the folders that the next may start in. */
  #children(node: Unbash.SyntaxNode, setting: Setting): Exits {
    let { cdPaths } = setting
    this.#unbash.forEachChild(node, child => {
      const { ok, failed } = this.#visit(child, { ...setting, cdPaths })
      cdPaths = union(cdPaths, ok, failed)
    })
    return either(cdPaths)
  }

  #pipeline({ commands, operators }: Unbash.Pipeline, setting: Setting): void {
    let source: SimpleCommand | undefined
    for (const [at, node] of commands.entries()) {
      const start = this.commands.length
      this.#visit(node, at === 0 ? setting : { ...setting, input: 'pipe' })
      const alone = node.type === 'Command' && this.commands.length === start + 1
      const command = alone ? this.commands[start] : undefined
      if (command && source) this.commands[start] = fedNames(command, source)
      source = alone && node.redirects.length === 0 && operators[at] === '|' ? command : undefined
    }
  }

  #for(node: Unbash.For, setting: Setting): Exits {
    const [commands, redirects] = [this.commands.length, this.redirects.length]
    const name = node.name.text
    const loops = this.#loops.push(name)
    const exits = this.#children(node, setting)
    // An inner loop may set the same variable.
    if (this.#loops.includes(name, loops)) return exits
    const body = {
      commands: this.commands.splice(commands),
      redirects: this.redirects.splice(redirects),
    }
    const start = staysIn(setting.cdPaths, exits) ? setting.cdPaths : undefined
    const repeated = rounds(name, node.wordlist?.flatMap(wordsOf) ?? [], body, start)
    this.commands.push(...repeated.commands)
    this.redirects.push(...repeated.redirects)
    if (Math.max(this.commands.length, repeated.redirects.length) > limits.commands)
      throw new RangeError()
    return exits
  }

  #andOr({ commands, operators }: Unbash.AndOr, setting: Setting): Exits {
    let exits: Exits = { ok: setting.cdPaths, failed: [] }
    for (const [at, command] of commands.entries()) {
      const or = operators[at - 1] === '||'
      const { ok, failed } = this.#visit(command, {
        ...setting,
        cdPaths: or ? exits.failed : exits.ok,
      })
      exits = or ? { ok: union(exits.ok, ok), failed } : { ok, failed: union(exits.failed, failed) }
    }
    return exits
  }

  #command(node: Unbash.Command, setting: Setting): Exits {
    this.#children(node, setting)
    const assignments = node.prefix.filter(part => part.type === 'Assignment').map(assignmentWord)
    const written = [...(node.name ? [node.name] : []), ...node.args].flatMap(arg =>
      arg.type === 'Word' ? wordsOf(arg) : assignmentWord(arg),
    )
    const command = this.#record(assignments, written, fedBy(node.redirects, setting))
    const [name] = command.words
    if (name && (name.value === undefined || name.pattern))
      this.warnings.add(warnings.unknownCommand)
    if (changesMeaning(command)) this.warnings.add(warnings.variable)
    return exitsOf(command, node.redirects.length > 0)
  }

  #record(assignments: ShellWord[], written: readonly ShellWord[], at: Setting): SimpleCommand {
    if (this.commands.length >= limits.commands || written.length > limits.words)
      throw new RangeError()
    const command = { ...at, assignments, written, words: unwrapped(written) }
    const split = at.indirect ? undefined : splitExec(command)
    this.commands.push(...(split ?? [command]))
    const inside = { ...at, indirect: true }
    for (const inner of launchedCommands((split?.[0] ?? command).words))
      this.#record([], inner, inside)
    const line = launchedLine(command.words, at.input !== undefined)
    if (line?.value !== undefined) this.line(line.value, inside)
    else if (line) this.unknownCommand(at)
    return command
  }

  #redirect({ operator, target }: Unbash.Redirect, setting: Setting): void {
    for (const word of target ? wordsOf(target) : [unknownWord]) {
      if (this.redirects.length >= limits.redirects) throw new RangeError()
      if (operator.endsWith('&') && /^(\d+|-)$/.test(word.text)) continue
      if (operator.startsWith('<')) this.redirects.push({ ...setting, kind: 'read', target: word })
      const truncates = !/>>|<>/.test(operator)
      if (operator.includes('>'))
        this.redirects.push({ ...setting, kind: 'edit', target: word, truncates })
    }
  }
}

function assignmentWord({ text, name, value, append }: Unbash.Assignment): ShellWord {
  const known = value.type === 'Word' && !append ? wordsOf(value)[0]?.value : undefined
  return known === undefined ? { text } : { text, value: `${name}=${known}` }
}

function fedBy(redirects: readonly Unbash.Redirection[], setting: Setting): Setting {
  const fed = redirects.some(
    ({ operator, descriptor }) =>
      operator.startsWith('<') || (descriptor?.type === 'FileDescriptor' && descriptor.value === 0),
  )
  return fed ? { ...setting, input: 'redirect' } : setting
}
