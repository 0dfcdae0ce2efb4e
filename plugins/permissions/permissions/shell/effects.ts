import type { Reading, Redirect, SimpleCommand } from 'taploop/kit/permissions'
import {
  everything,
  isCd,
  isReader,
  mayShowVariable,
  namedBy,
  programOf,
  readingOf,
  type ShellWord,
  splitGit,
  takenWholeBy,
  writtenBy,
} from 'taploop/kit/permissions'
import { type Access, accessesOf, type Effects, type Scene, unknownRead } from './accesses.ts'
import { expand } from './globs.ts'
import { gitEffects, gitScene, probeBash, probeGit } from './repository.ts'
import { isSteered } from './steering.ts'
import { sweepsOf } from './sweeps.ts'

const notKnown: Effects = { readsOnly: false, accesses: [] }
/** A word whose only expansions are variables that hold no secret. */
const harmlessToEcho = ({ text }: ShellWord): boolean =>
  !mayShowVariable(text) && !/[`~{*?[]|\$(?!\w)/.test(text.replaceAll('$?', ''))
/** A name that `xargs` passes on as it is, and that is no option. */
const plainName = /^[\w.@/][^\s'"\\\0\ufffd]*$/
const maxListed = 5000

/** The file that a redirect opens. */
export async function redirectAccesses(
  { kind, target }: Redirect,
  scene: Scene,
): Promise<Access[]> {
  const [paths] = await expandAll([target], scene)
  if (!paths) return [{ type: 'unknown', kind }]
  return accessesOf(kind === 'edit' ? 'edit' : 'contents', paths, scene)
}

/** What a listed command reads, by the files as they are now. A `cd`'s scene is where it goes. */
export async function effectsOf(command: SimpleCommand, scene: Scene): Promise<Effects> {
  const [name, ...words] = command.words
  const program = programOf(name)
  // Entering a folder counts as listing it, since the next line starts there.
  if (isCd(command)) return { readsOnly: true, accesses: await accessesOf('names', ['.'], scene) }
  if (!isReader(program)) return notKnown

  const expanded = await expandAll(words, scene)
  const { source } = command
  if (source) expanded.splice(-1, 1, await listedBy(source, scene).catch(() => undefined))
  // A word that cannot be known keeps its place, as an empty argument.
  const args = expanded.flatMap(each => each ?? '')
  const reading = readingOf(program, args, command.input === 'pipe' && !source)
  if (!reading) return notKnown
  const isSystems = name?.value === program

  if (program === 'echo') {
    const harmless = words.every((word, at) => expanded[at] ?? harmlessToEcho(word))
    const globbed = expanded.flatMap((each, at) => (words[at]?.pattern && each) || [])
    return { readsOnly: isSystems && harmless, accesses: await accessesOf('names', globbed, scene) }
  }

  // Anywhere but among the files, a glob that matches would turn into some other argument.
  const files = [...(reading.names ?? []), ...(reading.contents ?? [])]
  const count = (list: readonly string[], item?: string): number =>
    list.filter(other => other === item).length
  const certain = expanded.every(
    each => each && (each.length < 2 || count(files, each[0]) >= count(args, each[0])),
  )
  const { readsOnly, accesses } = await readingEffects(program, reading, scene)
  const opensFiles = reading.names !== undefined || reading.contents !== undefined
  return {
    readsOnly: isSystems && certain && readsOnly,
    accesses: opensFiles && !certain ? [...accesses, unknownRead] : accesses,
  }
}

/**
 * The arguments that the output of `find` or `git ls-files` would become, if that can be known.
 * As with a glob, the first only marks their place.
 */
async function listedBy(source: SimpleCommand, scene: Scene): Promise<string[] | undefined> {
  const [program, ...args] = source.words.map(word =>
    word.pattern || word.home ? '' : (word.value ?? ''),
  )
  const lists = program === 'find' || (program === 'git' && splitGit(args).rest[0] === 'ls-files')
  if (!lists || args.includes('') || source.assignments.length > 0) return undefined
  const { readsOnly, accesses } = await effectsOf(source, scene)
  if (!readsOnly || !accesses.every(each => 'at' in each && each.at.place === 'workspace'))
    return undefined
  const output = await (program === 'git'
    ? probeGit(args, scene)
    : probeBash('exec find "$@"', args, scene))
  const names = output.split('\n').filter(name => name !== '')
  if (names.length > maxListed || !names.every(name => plainName.test(name))) return undefined
  return names.length > 0 ? ['', ...names] : []
}

/** What any other command may do to the files that it names. `deep`: also to those in folders. */
export async function guessedAccesses(
  { words }: SimpleCommand,
  scene: Scene,
  deep: boolean,
): Promise<Access[]> {
  const program = programOf(words[0])
  const args = (await expandAll(words.slice(1), scene)).flatMap(each => each ?? [])
  const { kind, paths } = takenWholeBy(program, args)
  const sweep = { listing: everything, followsLinks: false }
  const accesses = [
    ...(await accessesOf('edit', writtenBy(program, args), scene)),
    ...(await accessesOf('mention', namedBy(args), scene)),
    ...(await sweepsOf(sweep, deep ? paths : [], scene)).map(
      (access): Access => (access.type === 'sweep' ? { ...access, type: 'within', kind } : access),
    ),
  ]
  return accesses.filter(access => access.type !== 'unknown')
}

async function readingEffects(program: string, reading: Reading, start: Scene): Promise<Effects> {
  const { names = [], contents = [], writes = [], steeredBy = [], sweep, git } = reading
  const scene = git
    ? await gitScene(git, start).catch(() => ({ ...start, folder: undefined }))
    : start
  const ofGit = git ? await gitEffects(git, names, scene) : { readsOnly: true, accesses: [] }
  const accesses = [
    ...ofGit.accesses,
    ...(await accessesOf('names', names, scene)),
    ...(await accessesOf('contents', contents, scene)),
    ...(await accessesOf('edit', writes, scene)),
    ...(sweep ? await sweepsOf(sweep, contents, scene) : []),
  ]
  const steered = await isSteered(program, steeredBy, scene)
  return { readsOnly: reading.readsOnly && ofGit.readsOnly && !steered, accesses }
}

function expandAll(
  words: readonly ShellWord[],
  { places, folder }: Scene,
): Promise<(string[] | undefined)[]> {
  return Promise.all(words.map(word => expand(word, folder, places).catch(() => undefined)))
}
