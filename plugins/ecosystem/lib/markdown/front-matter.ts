import { TaploopError } from 'taploop'
import { decodeText } from 'taploop/kit'

/** One key of front matter. */
export interface Field {
  /** Counted from 1, in the file. */
  readonly line: number
  /** What was written after the colon, with the lines that continue it. */
  readonly raw: string
  /** What YAML makes of it. `undefined` if it is not valid YAML. */
  readonly value: unknown
}

/** A Markdown file, taken apart. */
export interface Markdown {
  /** By `keyOf` their names. */
  readonly fields: ReadonlyMap<string, Field>
  readonly body: string
  /** The first line that is not valid YAML, and may have been meant as more than text. */
  readonly repairedLine?: number
  /** The characters of its front matter, if it has any. */
  readonly frontMatterChars?: number
}

type Chunk = { readonly key: string; readonly line: number; raw: string }
type ReadYaml = (yaml: string) => Record<string, unknown> | undefined

const maxFrontMatter = 64_000
/** Where the whole is not valid YAML, each is parsed by itself. */
const maxKeys = 200
/** How many lines from the top misplaced front matter is looked for. */
const nearTop = 50
const keyLine = /^(\s*)["']?([A-Za-z][\w-]*)["']?\s*:(.*)$/
/** Keys that take something away, so a file must not load if one may have been missed. */
const limits =
  /^(tools|(dis)?allowedtools|disablemodelinvocation|userinvocable|maxturns|permissionmode|readonly|isolation)$/
/** Keys that end a description which runs over unindented lines, such as `user: …`. */
const familiar =
  /^(name|description|whentouse|model|color|argumenthint|arguments|hooks|mcpservers|skills|memory|background|effort|agent|license|metadata|version|author|tags|category)$/
/** Keys that people seldom quote, and that lose nothing when they are read as text. */
const plainText = /^(name|description|whentouse|argumenthint|paths|tools|(dis)?allowedtools)$/
/** These end it only in lower case, since examples often have a line `Context: …`. */
const familiarAsWritten = /^(context|paths|shell)$/

/** One spelling for `disallowed-tools`, `disallowedTools` and `disallowed_tools`. */
export function keyOf(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, '')
}

/** The error for a file that cannot be used. */
export function broken(line: number, problem: string): TaploopError {
  return new TaploopError('invalid_markdown', `line ${line}: ${problem}`)
}

/** Reads a file with or without front matter. Throws `invalid_markdown`, which names the line. */
export async function parseMarkdown(bytes: Uint8Array): Promise<Markdown> {
  const text = decodeText(bytes, 'it').replace(/\r\n?/g, '\n')
  const lines = text
    .replace(/^(\s*<!--.*?-->)+/s, comments => comments.replace(/[^\n]+/g, ''))
    .split('\n')
  const start = lines.findIndex(line => line.trim() !== '')
  const opening = lines[start]?.trim() ?? ''
  if (!/^---\s*\w*$/.test(opening)) {
    refuseMisplacedLimits(lines, start)
    return { fields: new Map(), body: text.trim() }
  }
  if (!/^---\s*(ya?ml)?$/.test(opening))
    throw broken(start + 1, 'front matter must be YAML. Open it with "---" alone')
  const end = lines.findIndex((line, at) => at > start && /^-{3,}\s*$/.test(line))
  if (end < 0) throw broken(start + 1, 'the front matter never ends. Close it with a line "---"')

  const block = lines.slice(start + 1, end)
  const frontMatterChars = block.join('\n').length
  if (frontMatterChars > maxFrontMatter)
    throw broken(start + 1, `the front matter is longer than ${maxFrontMatter} characters`)
  const body = lines.slice(end + 1).join('\n')
  return { ...fieldsOf(block, start + 2, await yamlReader()), frontMatterChars, body: body.trim() }
}

/** A block in a code fence is an example, unless the file begins with that fence. */
function refuseMisplacedLimits(lines: readonly string[], start: number): void {
  let fenced = false
  let opening: number | undefined
  for (const [at, line] of lines.entries()) {
    if (at > start && /^\s*(```|~~~)/.test(line)) fenced = !fenced
    if (fenced) continue
    if (/^\s*-{3,}\s*(ya?ml\s*)?$/.test(line)) opening = at < start + nearTop ? at : undefined
    const key = keyLine.exec(line)?.[2] ?? ''
    // "Tools: …" below a horizontal rule is prose.
    if (opening !== undefined && !/^(Tools|Isolation)$/.test(key) && limits.test(keyOf(key)))
      throw broken(opening + 1, `front matter with "${key}" must come first. Move it to the top`)
  }
}

function fieldsOf(block: string[], firstLine: number, read: ReadYaml): Omit<Markdown, 'body'> {
  const whole = read(block.join('\n'))
  const chunks = chunksOf(block, firstLine, whole !== undefined)
  if (Math.max(chunks.length, Object.keys(whole ?? {}).length) > maxKeys)
    throw broken(firstLine - 1, `the front matter has over ${maxKeys} keys`)
  const fields = new Map<string, Field>()
  const add = (name: string, field: Field): void => {
    const key = keyOf(name)
    if (!fields.has(key)) fields.set(key, field)
    else if (limits.test(key)) throw broken(field.line, `"${name}" is given twice. Keep one`)
  }
  if (whole) {
    for (const [name, value] of Object.entries(whole)) {
      const { line = firstLine, raw = '' } = chunks.find(({ key }) => key === name) ?? {}
      add(name, { line, raw: raw.trim(), value })
    }
    return { fields }
  }
  for (const { key, line, raw } of chunks)
    add(key, { line, raw: raw.trim(), value: onlyValue(read(`value: ${raw}`)) })
  const repaired = [...fields].filter(([, { value }]) => value === undefined)
  if (repaired.length === 0) return { fields, repairedLine: firstLine }
  return { fields, repairedLine: repaired.find(([key]) => !plainText.test(key))?.[1].line }
}

function onlyValue(data: Record<string, unknown> | undefined): unknown {
  return data && Object.keys(data).length === 1 ? data.value : undefined
}

/** Cuts front matter at its top-level keys. */
function chunksOf(block: readonly string[], firstLine: number, valid: boolean): Chunk[] {
  const chunks: Chunk[] = []
  for (const [at, text] of block.entries()) {
    const [, indent, key = '', raw = ''] = keyLine.exec(text) ?? []
    const last = chunks.at(-1)
    const isLimit = limits.test(keyOf(key))
    if (!valid && indent && isLimit)
      throw broken(firstLine + at, `"${key}" is indented, and the YAML is not valid. Unindent it`)
    const isKey = isLimit || familiar.test(keyOf(key)) || familiarAsWritten.test(key)
    // An unknown key right below a description is a key, unless it begins a dialogue.
    const isProse = /^([A-Z]|user$|assistant$)/.test(key) || /\n\S/.test(last?.raw ?? '')
    const inProse = !valid && last?.key === 'description' && !isKey && isProse
    if (indent === '' && !inProse) chunks.push({ key, line: firstLine + at, raw })
    else if (text.startsWith('#')) continue
    else if (last) last.raw += `\n${text}`
    else if (!valid && text.trim()) throw broken(firstLine + at, 'write it as "key: value"')
  }
  return chunks
}

/** gray-matter would evaluate `---js`, and caches across tenants unless it is given options. */
async function yamlReader(): Promise<ReadYaml> {
  const { default: matter } = await import('gray-matter')
  const off = (): never => {
    throw new Error('Front matter cannot be JavaScript. Write it as YAML.')
  }
  return yaml => {
    try {
      const { data, content } = matter(`---\n${yaml}\n---`, {
        engines: { js: off, javascript: off },
      })
      return content === '' && data?.constructor === Object ? data : undefined
    } catch {
      return undefined
    }
  }
}
