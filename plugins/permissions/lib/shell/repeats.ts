import { isCd } from './cd-paths.ts'
import type { CdPath, CdTarget, ParsedLine, Setting, SimpleCommand } from './line.ts'
import { readingOf } from './readers.ts'
import { type Piece, type ShellWord, unknownWord, type Variable } from './words.ts'

type Body = Pick<ParsedLine, 'commands' | 'redirects'>

const maxRepeated = 200

/** `find … -exec wc {} +` as the two commands of `find … -print | xargs wc`. */
export function splitExec(command: SimpleCommand): SimpleCommand[] | undefined {
  const { words } = command
  const at = words.findIndex(word => word.value === '-exec')
  if (words[0]?.value !== 'find' || at < 0) return undefined
  const inner = words.slice(at + 1, -2)
  const fits =
    /^(cat|grep|head|sed|tail|wc)$/.test(inner[0]?.value ?? '') &&
    inner.every(({ value = ';', pattern }) => !pattern && !/^[;+]$|\{\}/.test(value)) &&
    words.at(-2)?.value === '{}' &&
    /^[;+]$/.test(words.at(-1)?.value ?? '')
  if (!fits) return undefined
  const print = { text: '-print', value: '-print' }
  const source = { ...command, words: [...words.slice(0, at), print] }
  const written = words.slice(at + 1, -1)
  return [source, { ...command, written, words: [...inner, unknownWord], source }]
}

/** The command after a pipe, with its source if it is a bare `xargs`. */
export function fedNames(command: SimpleCommand, source: SimpleCommand): SimpleCommand {
  const { input, written, words } = command
  const bare = written[0]?.value === 'xargs' && written[1] === words[0]
  return bare && input === 'pipe' ? { ...command, source } : command
}

/** What runs in the shell itself, and can change it. No program can. */
const changesShell =
  /^(\.|alias|bind|builtin|cd|command|comp(gen|lete|opt)|declare|enable|eval|exec|export|fc|getopts|hash|jobs|let|local|mapfile|nvm|popd|pushd|read(array|only)?|set|shopt|source|trap|typeset|unset|wait)?$/

/** Whether a command leaves the shell's variables and folder as they are. */
function isInert({ words: [first, format] }: SimpleCommand): boolean {
  const program = first?.value ?? ''
  if (program === 'printf')
    return !format?.pattern && readingOf(program, [format?.value ?? '-'], false) !== undefined
  return !first?.pattern && !changesShell.test(program)
}

/**
 * The body of a `for` loop, once for each of its words, which takes the place of `$name`. It stays
 * as it is if one of its commands could change the variable, or where the next round starts.
 * `start` is where every round starts, if the body changes folder only in a subshell or not at all.
 */
export function rounds(
  name: string,
  list: readonly ShellWord[],
  body: Body,
  start: readonly CdPath[] | undefined,
): Body {
  const { commands, redirects } = body
  const size = list.length * (commands.length + redirects.length)
  // A glob's matches are those of the folder in which the loop starts.
  const mayMove = start !== undefined && !list.some(item => item.pattern)
  const isFollowed = (each: SimpleCommand): boolean => isInert(each) || (mayMove && isCd(each))
  if (size === 0 || size > maxRepeated || !commands.every(isFollowed)) return body
  const earlier = new Set(start?.flat())
  const moved = <Each extends Setting>(each: Each, item: ShellWord): Each => {
    if (!mayMove || each.indirect) return each
    const target = (move: CdTarget): CdTarget =>
      earlier.has(move) ? move : boundTarget(move, name, item)
    return { ...each, cdPaths: each.cdPaths.map(cdPath => cdPath.map(target)) }
  }
  return {
    commands: list.flatMap(item =>
      commands.map(each => moved(boundCommand(each, name, item), item)),
    ),
    redirects: list.flatMap(item =>
      redirects.map(each =>
        each.indirect ? each : moved({ ...each, target: bound(each.target, name, item) }, item),
      ),
    ),
  }
}

/** Where one round's `cd` goes. It stays unknown if `cd` would take it for an option or for nothing. */
function boundTarget(move: CdTarget, name: string, item: ShellWord): CdTarget {
  const made = bound(move, name, item)
  return made === move || /^(-|$)/.test(made.value ?? '.') ? move : { ...made, failed: move.failed }
}

/** One round's command. It also reads as such where the item is plain text. */
function boundCommand(command: SimpleCommand, name: string, item: ShellWord): SimpleCommand {
  // In `bash -c`, the variable is another.
  if (command.indirect) return command
  const spelled = new Map<ShellWord, ShellWord>()
  const words = command.words.map(word => {
    const made = bound(word, name, item)
    if (made === word || made.pattern || !/^[\w@%+=:,./-]+$/.test(made.value ?? '')) return made
    const plain = { ...made, text: made.value ?? '' }
    spelled.set(word, plain)
    return plain
  })
  return { ...command, words, written: command.written.map(word => spelled.get(word) ?? word) }
}

/** A word with a loop's item in the place of its variable, if what bash makes of that is plain. */
function bound(word: ShellWord, name: string, item: ShellWord): ShellWord {
  const { text, template = [] } = word
  const { value, pattern } = item
  const isUse = (piece: Piece | Variable): piece is Variable =>
    'name' in piece && piece.name === name && !piece.hasDefault
  const uses = template.filter(isUse)
  if (uses.length === 0 || value === undefined) return word
  const quoted = uses.every(use => use.quoted)
  if (!quoted && !staysWhole(pattern?.replaceAll('*', '_') ?? value)) return word

  if (pattern !== undefined || item.home) {
    const at = template.findIndex(isUse)
    const [before, after] = [template.slice(0, at), template.slice(at + 1)].map(literalOf)
    if (before === undefined || after === undefined) return word
    const loop = { glob: item, before, after, quoted }
    return {
      text,
      value: before + value + after,
      pattern: before + (pattern ?? value) + after,
      loop,
    }
  }
  const pieces = template.map(piece => (isUse(piece) ? { value, pattern: value } : piece))
  if (!pieces.every(piece => 'value' in piece)) return { text, template: pieces }
  const isGlob = pieces.some(piece => piece.isGlob)
  return {
    text,
    value: pieces.map(piece => piece.value).join(''),
    ...(isGlob && { pattern: pieces.map(piece => piece.pattern).join('') }),
  }
}

function literalOf(pieces: readonly (Piece | Variable)[]): string | undefined {
  const values = pieces.map(piece => ('name' in piece || piece.isGlob ? undefined : piece.value))
  return values.includes(undefined) ? undefined : values.join('')
}

/** Whether bash neither splits nor expands a variable with this value, when it has no quotes. */
export function staysWhole(value: string): boolean {
  return /^[\p{L}\p{N}_./@+~-]+$/u.test(value)
}

/** Whether a word makes other names of a glob's matches, as `$f.bak` does in a loop. */
export function isDerived({ loop }: ShellWord): boolean {
  return loop !== undefined && loop.before + loop.after !== ''
}
