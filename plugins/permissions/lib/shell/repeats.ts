import type { SimpleCommand } from './line.ts'
import { isReader } from './readers.ts'
import { type ShellWord, unknownWord } from './words.ts'

const maxRounds = 20

/** `find … -exec wc {} +` as the two commands of `find … -print | xargs wc`. */
export function splitExec(command: SimpleCommand): SimpleCommand[] | undefined {
  const { words } = command
  const at = words.findIndex(word => word.value === '-exec')
  if (words[0]?.value !== 'find' || at < 0) return undefined
  const inner = words.slice(at + 1, -2)
  const fits =
    /^(cat|grep|head|tail|wc)$/.test(inner[0]?.value ?? '') &&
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

/**
 * The commands of a `for` loop, once for each of its words, which takes the place of `"$name"`.
 * They stay as they are if one of them could change the variable or the folder.
 */
export function rounds(
  name: string,
  list: readonly ShellWord[],
  body: readonly SimpleCommand[],
): readonly SimpleCommand[] {
  const inert = ({ words: [first] }: SimpleCommand): boolean =>
    first?.value !== 'printf' && isReader(first?.value ?? '')
  if (!/^\w+$/.test(name) || list.length === 0 || list.length > maxRounds || !body.every(inert))
    return body
  const variable = String.raw`\$(${name}\b|\{${name}\})`
  const alone = new RegExp(`^"${variable}"$`)
  // What stands around it makes no difference to `echo`.
  const inText = new RegExp(`^"[^"$\`\\\\]*${variable}[^"$\`\\\\]*"$`)
  return list.flatMap(item =>
    body.map(command => {
      const shape = command.words[0]?.value === 'echo' ? inText : alone
      const bound = (word: ShellWord): ShellWord =>
        shape.test(word.text) && item.value !== undefined ? { ...item, text: word.text } : word
      return { ...command, words: command.words.map(bound) }
    }),
  )
}
