import { join } from 'node:path'
import type { WorkspaceService } from 'taploop/kit'
import { parseLine } from './parse.ts'
import { programOf, type ShellWord } from './words.ts'

/** Where a command that came with a bundle, a skill or a project starts, and where it came from. */
export interface Folders {
  readonly workspace: Pick<WorkspaceService, 'stat'>
  readonly cwd: string
  /** By the variable that names each. The first that has a file wins. */
  readonly own: Readonly<Record<string, string | undefined>>
}

const relativePath = /^(?!-)[\p{L}\p{N}_.@+-]+(\/[\p{L}\p{N}_.@+-]+)*\/?$/u
const interpreter = /^((ba|da|z)?sh|source|\.|node|bun|deno|tsx|uv|python[\d.]*|ruby|perl|php)$/
/** A quoted text, an escaped character, or else a run of what a plain word is made of. */
const token = /"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>"'\\]+/gs

/** Puts `"${VARIABLE}"/` before each word of a line that names one of the command's own files. */
export async function lineWithOwnFiles(line: string, folders: Folders): Promise<string> {
  const { commands } = await parseLine(line)
  // After a `cd`, the line itself says where its paths start.
  if (commands.some(({ words }) => /^(cd|pushd)$/.test(programOf(words[0])))) return line
  const variables = new Map<string, string>()
  for (const { words } of commands)
    for (const [{ text }, name] of await ownFiles(words, folders)) variables.set(text, name)
  return line.replace(token, (text, at: number) => {
    const isWord = !/[^\s;&|(]/.test(line[at - 1] ?? '')
    return isWord && variables.has(text) ? `"\${${variables.get(text)}}"/${text}` : text
  })
}

/** A program and its arguments, which no shell reads, with its own files by their whole paths. */
export async function argsWithOwnFiles(
  args: readonly string[],
  folders: Folders,
): Promise<string[]> {
  const words = args.map(text => ({ text, value: text }))
  const variables = await ownFiles(words, folders)
  return words.map(word => {
    const folder = folders.own[variables.get(word) ?? '']
    return folder ? join(folder, word.text) : word.text
  })
}

/**
 * The script that a command runs is its own, even if the current folder has one of that name. Any
 * other path is its own only if it has a `/` and leads nowhere from the current folder.
 */
async function ownFiles(
  words: readonly ShellWord[],
  { workspace, cwd, own }: Folders,
): Promise<Map<ShellWord, string>> {
  const typeAt = async (folder: string, path: string): Promise<string | undefined> =>
    (await workspace.stat(join(folder, path)).catch(() => undefined))?.type
  const script = scriptOf(words)
  const found = new Map<ShellWord, string>()
  for (const word of words) {
    const { value: path = '', home } = word
    if (home || !relativePath.test(path)) continue
    if (word !== script && (!path.includes('/') || (await typeAt(cwd, path)))) continue
    for (const [name, folder] of Object.entries(own)) {
      const type = folder && (await typeAt(folder, path))
      if (!type || (word === script && type !== 'file')) continue
      if (folder !== cwd) found.set(word, name)
      break
    }
  }
  return found
}

function scriptOf([program, ...args]: readonly ShellWord[]): ShellWord | undefined {
  if (!interpreter.test(programOf(program)))
    return program?.value?.includes('/') ? program : undefined
  return args.find(({ text }) => !/^(-|run$)/.test(text))
}
