import { dirname, join } from 'node:path'
import { messageOf } from 'taploop'
import { decodeText, head, yieldThread } from 'taploop/kit'
import { type Paths, parseMarkdown, pathsIn, walk } from 'taploop/kit/ecosystem'
import type { Source } from './sources.ts'

const maxHops = 4
const maxImports = 100
const maxRules = 500

/** An instruction file that was found. */
export interface InstructionFile {
  readonly path: string
  readonly text: string
  /** It is a rule, or is imported. */
  readonly isSecondary: boolean
  /** It counts only once the agent has touched one of these. */
  readonly paths?: Paths
}

/** A folder that may hold instructions. */
export interface Place {
  readonly folder: string
  readonly names: readonly string[]
  readonly source: Source
  /** Where the `paths` of the rules in its `.claude/rules` start. Absent: it has no rules. */
  readonly anchor?: string
}

type Report = (message: string) => void

/**
 * Reads the files of these places, each followed by what it imports, and each only once.
 * Of each, only a little more than `maxChars` is kept.
 */
export async function gather(
  places: readonly Place[],
  maxChars: number,
  report: Report,
): Promise<InstructionFile[]> {
  const files: InstructionFile[] = []
  const seen: { readonly real: string; readonly paths?: Paths }[] = []
  let imports = 0
  const skip = (path: string, reason: string): void =>
    report(`The instructions in ${path} were skipped: ${reason.replace(/\.$/, '')}.`)

  /** `anchor` is given for a rule, and `paths` for what a rule imports. */
  async function visit(
    named: string,
    from: string,
    source: Source,
    { hops = 0, anchor, paths }: { hops?: number; anchor?: string; paths?: Paths } = {},
  ): Promise<void> {
    let path = named
    const counts = (each: { paths?: Paths }): boolean => !each.paths || each.paths === paths
    try {
      path = source.resolve(named, from)
      const found = await source.read(path)
      if (!found || seen.some(each => each.real === found.real && counts(each))) return
      if (hops > maxHops) throw new Error(`it is imported through more than ${maxHops} files`)
      await yieldThread()
      // Any other rule is plain text, in which `---` opens nothing.
      const whole = decodeText(found.bytes, 'it')
      const rule = anchor && /^\s*---/.test(whole) && (await parseMarkdown(found.bytes))
      if (rule) paths = pathsIn(rule, anchor)
      seen.push({ real: found.real, paths })
      const { text, imported } = contentOf(rule ? rule.body : whole, maxChars)
      if (text && !files.some(file => file.text === text && counts(file)))
        files.push({ path, text, isSecondary: hops > 0 || anchor !== undefined, paths })
      for (const each of imported) {
        if (++imports > maxImports) return report(`Imports after the ${maxImports}th were skipped.`)
        await visit(each, dirname(found.real), source, { hops: hops + 1, paths })
      }
    } catch (error) {
      skip(path, messageOf(error))
    }
  }

  for (const { folder, names, source, anchor } of places) {
    for (const name of names) await visit(join(folder, name), folder, source)
    const root = join(folder, '.claude', 'rules')
    if (!anchor || !(await source.typeOf(root).catch(() => undefined))) continue
    const found = await walk(root, source)
    for (const { path, reason } of found.skipped) skip(path, reason)
    const rules = found.files.filter(path => /\.md$/i.test(path))
    if (rules.length > maxRules) skip(root, `only its first ${maxRules} files are read`)
    for (const path of found.files.filter(each => /\.mdc$/i.test(each)))
      skip(path, 'the name of a rule must end in .md')
    for (const path of rules.slice(0, maxRules)) await visit(path, folder, source, { anchor })
  }
  return files
}

/** Of a long text it gives copies, since a slice would keep the whole text in memory. */
function contentOf(whole: string, maxChars: number): { text: string; imported: string[] } {
  const text = whole.replaceAll('\r\n', '\n').trim()
  const imported = text.includes('@') ? [...importsIn(text)].slice(0, maxImports + 1) : []
  if (whole.length <= maxChars) return { text, imported }
  return structuredClone({ text: head(text, maxChars + 2), imported })
}

/** The paths written as `@path`, outside code spans and fences. */
function importsIn(markdown: string): Set<string> {
  const paths = new Set<string>()
  let fence: string | undefined
  for (const line of markdown.split('\n')) {
    const marker = /^\s*(`{3,}|~{3,})/.exec(line)?.[1]
    if (fence === undefined) fence = marker
    else if (marker?.startsWith(fence)) fence = undefined
    if (fence !== undefined || !line.includes('@')) continue
    const prose = line.replace(/`[^`]*`/g, '')
    for (const [path] of prose.matchAll(/(?<=(?:^|\s)@)\S{0,255}[^\s.,;:!?)]/g)) paths.add(path)
  }
  return paths
}

/**
 * The text for the model. Later files are nearer to the work, so they get the room first, but no
 * rule or import takes it from a main file.
 */
export function render(
  files: readonly InstructionFile[],
  maxChars: number,
  report: Report,
): string {
  if (files.length === 0) return ''
  let room = maxChars
  const sections = new Map<InstructionFile, string>()
  for (const file of files.toReversed().sort((a, b) => +a.isSecondary - +b.isSecondary)) {
    const { path, text, paths } = file
    const kept = head(text, room)
    room -= kept.length
    const title = `## ${path}${paths ? ` (for ${head(paths.globs.join(', '), 200)})` : ''}`
    const cut = kept === text ? '' : '\n[Cut short. Read the file for the rest.]'
    sections.set(file, `${title}\n\n${kept}${cut}`)
    if (cut)
      report(
        `${path} was cut short: instructions may hold ${maxChars} characters in all. Shorten them, or raise maxChars of "instructions".`,
      )
  }
  const lead =
    'Follow these instructions from the user and the project. Later ones take precedence.'
  return [lead, ...files.map(file => sections.get(file))].join('\n\n')
}
