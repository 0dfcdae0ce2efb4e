import { basename, dirname, relative, sep } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { messageOf, TaploopError } from 'taploop'
import { type Origin, yieldThread } from 'taploop/kit'
import { typeable } from './fields.ts'
import { type Markdown, parseMarkdown } from './front-matter.ts'
import type { ParsedFiles } from './parsed.ts'
import type { Source } from './sources.ts'
import { type Skipped, walk } from './walk.ts'

const maxFiles = 2000

/** What a session keeps of one kind of file, over all places. */
export interface Kept {
  /** The bytes of the files that are kept whole. The body of any other is read when it is used. */
  readonly whole: number
  /** The characters of front matter. */
  readonly frontMatter: number
}

const maxKept: Kept = { whole: 256_000, frontMatter: 1_000_000 }

/** An origin, or the engine's own folder. */
export type Place = Omit<Origin, 'scope'> & { readonly scope: Origin['scope'] | 'built-in' }

/** A file that is about to become a skill, a command or an agent. */
export interface FoundFile extends Markdown {
  readonly path: string
  /** The real path of the folder that holds it. */
  readonly folder: string
  /** Its path from the origin, without `.md`, with `:` between folders. */
  readonly stem: string
  readonly source: Source
  readonly scope: Place['scope']
  readonly bundle: Place['bundle']
  /** Whether the session is trusted. */
  readonly trusted: boolean
  /** Its bundle's, and `CLAUDE_PROJECT_DIR`. */
  readonly variables: Readonly<Record<string, string>>
  /** Present if `body` is only the start of the text. It reads the rest. */
  readonly readBody?: () => Promise<string>
  /** Makes a name typeable, and puts its bundle's before it. */
  qualify(name: string): string
  /** Whether the session has a tool of this name. */
  hasTool(name: string): boolean
  /** Tells of a part that has no effect. */
  remark(...remarks: string[]): void
}

/** What every kind of file comes to. */
export interface Named {
  readonly name: string
  readonly description: string
}

/** One kind of Markdown extension. */
export interface Kind<Item extends Named> {
  /** Starts the names of its actions and diagnostics. */
  readonly name: 'skill' | 'command-file' | 'agent-file'
  /** Its folder's name, within `.taploop`, `.claude` or `home`. */
  readonly folder: string
  /** What a file is called if another of its place has the name in its front matter. */
  nameByPath?(path: string): string
  /** Throws the reason why the file cannot be used. */
  read(file: FoundFile): Item
}

/** A file that loaded. */
export interface Loaded<Item> {
  readonly item: Item
  readonly path: string
  readonly realPath: string
  /** Held so that other sessions can share it. */
  readonly markdown: Markdown
  readonly remarks: readonly string[]
  readonly kept: Kept
}

/** What a place holds. */
export interface Scan<Item> {
  readonly loaded: readonly Loaded<Item>[]
  /** `quiet`: it was not meant as an extension, so it is only listed. */
  readonly skipped: readonly (Skipped & { readonly quiet?: boolean })[]
  /** A file was skipped for lack of room. */
  readonly isCut?: boolean
}

/** Reads every file of a kind in a place. One that is broken costs only itself. */
export async function scan<Item extends Named>(
  kind: Kind<Item>,
  place: Place,
  source: Source,
  parsed: ParsedFiles,
  { variables, hasTool, trusted }: Pick<FoundFile, 'variables' | 'hasTool' | 'trusted'>,
  before: Kept,
): Promise<Scan<Item>> {
  let used = before
  let isCut = false
  const { bundle, scope } = place
  const qualify = (name: string): string =>
    (bundle ? `${typeable(bundle.name)}:` : '') + typeable(name)
  const { files, skipped } = sorted(kind.name, place.path, await walk(place.path, source))
  if (files.length > maxFiles) {
    const reason = `it and those after it are beyond the first ${maxFiles} files of ${place.path}`
    skipped.push({ path: files[maxFiles] as string, reason })
  }
  const loaded: Loaded<Item>[] = []
  for (const path of files.slice(0, maxFiles)) {
    try {
      const { real, bytes } = await source.read(path)
      await yieldThread()
      const isWhole = used.whole + bytes.length <= maxKept.whole
      const markdown = await parsed.parse(bytes, isWhole)
      const kept = {
        whole: isWhole ? bytes.length : 0,
        frontMatter: markdown.frontMatterChars ?? 0,
      }
      if (used.frontMatter + kept.frontMatter > maxKept.frontMatter) {
        isCut = true
        throw new Error(
          `with it, the front matter of all ${kind.folder} is over ${maxKept.frontMatter} characters. Remove or shorten some`,
        )
      }
      const line = markdown.repairedLine
      const remarks = line ? [`line ${line}: this is not valid YAML, and was read as text`] : []
      const item = kind.read({
        ...markdown,
        path,
        source,
        scope,
        bundle,
        trusted,
        hasTool,
        readBody: isWhole ? undefined : bodyReader(source, path, markdown),
        folder: real === path ? dirname(path) : await source.realPath(dirname(path)),
        stem: (relative(place.path, path) || basename(path)).slice(0, -3).replaceAll(sep, ':'),
        variables,
        qualify,
        remark: (...more) => void remarks.push(...more),
      })
      loaded.push({ item, path, realPath: real, markdown, remarks, kept })
      used = keptWith(used, [{ kept }])
    } catch (error) {
      skipped.push({ path, reason: messageOf(error) })
    }
  }
  const { nameByPath } = kind
  const named = nameByPath ? distinct(loaded, path => qualify(nameByPath(path))) : loaded
  return { loaded: named, skipped, isCut }
}

/** People copy a file and leave its `name`. The copy then goes by its path, if that name is free. */
function distinct<Item extends Named>(
  files: readonly Loaded<Item>[],
  nameOf: (path: string) => string,
): Loaded<Item>[] {
  function byPath({ path, item }: Loaded<Item>): string {
    try {
      return nameOf(path)
    } catch {
      return item.name
    }
  }
  const owners = new Map<string, Loaded<Item>>()
  for (const file of [...files.filter(each => byPath(each) === each.item.name), ...files]) {
    const key = file.item.name.toLowerCase()
    owners.set(key, owners.get(key) ?? file)
  }
  return files.map(file => {
    const owner = owners.get(file.item.name.toLowerCase()) ?? file
    const name = byPath(file)
    if (owner.realPath === file.realPath || owners.has(name.toLowerCase())) return file
    owners.set(name.toLowerCase(), file)
    const remark = `it is named "${name}", since ${owner.path} is "${owner.item.name}"`
    return { ...file, item: { ...file.item, name }, remarks: [...file.remarks, remark] }
  })
}

/** Whether a scan would keep the same files, after what is now kept of the places before it. */
export function stillFits({ loaded, isCut }: Scan<unknown>, before: Kept): boolean {
  const { whole, frontMatter } = keptWith(before, loaded)
  return !isCut && whole <= maxKept.whole && frontMatter <= maxKept.frontMatter
}

/** What is kept once these files are added. */
export function keptWith(before: Kept, files: readonly Pick<Loaded<unknown>, 'kept'>[]): Kept {
  const sum = (name: keyof Kept): number =>
    files.reduce((total, { kept }) => total + kept[name], before[name])
  return { whole: sum('whole'), frontMatter: sum('frontMatter') }
}

/** A body is never used under other front matter than its own, which may limit it. */
function bodyReader(source: Source, path: string, listed: Markdown): () => Promise<string> {
  return async () => {
    const { fields, body } = await parseMarkdown((await source.read(path)).bytes)
    if (isDeepStrictEqual(fields, listed.fields)) return body
    throw new TaploopError(
      'invalid_markdown',
      `The front matter of ${path} has changed. It can be used again after the next message.`,
    )
  }
}

/** Tells the files that are meant as extensions from those that lie beside them. */
function sorted(
  kind: Kind<Named>['name'],
  root: string,
  found: { files: string[]; skipped: Skipped[] },
): { files: string[]; skipped: Scan<never>['skipped'][number][] } {
  const [pattern, reason] =
    kind === 'skill'
      ? [/^skill\.md$/i, 'a skill is a folder with a file named SKILL.md']
      : [/^(?!readme\.md$).+\.md$/i, 'only .md files are read, and no README.md']
  const isMeant = (path: string): boolean => pattern.test(basename(path))
  // The first of a name wins, and a copy in `archive/` must not.
  const depthOf = (path: string): number => path.split(sep).length
  const files = found.files.filter(isMeant).sort((a, b) => depthOf(a) - depthOf(b))
  const skills = new Set(kind === 'skill' ? files.map(file => dirname(file)) : [])
  const inSkill = (path: string): boolean =>
    skills.has(path) || (dirname(path) !== path && inSkill(dirname(path)))
  const others = found.files.filter(path => !isMeant(path) && !inSkill(path))
  const nearMiss = (path: string): boolean =>
    !/^readme\./i.test(basename(path)) &&
    (/\.md\.txt$|^skills?\./i.test(basename(path)) ||
      (dirname(path) === root && /\.md$/i.test(path)))
  const skipped = [
    ...found.skipped.map(each => ({ ...each, quiet: inSkill(each.path) && !isMeant(each.path) })),
    ...others.map(path => ({ path, reason, quiet: path !== root && !nearMiss(path) })),
  ]
  return { files, skipped }
}
