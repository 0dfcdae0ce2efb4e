import { type Effort, head } from 'taploop/kit'
import { efforts } from 'taploop/kit/models'
import { broken, type Field, keyOf, type Markdown } from './front-matter.ts'

/** The field of that name, in any spelling. */
export function fieldIn({ fields }: Markdown, name: string): Field | undefined {
  return fields.get(keyOf(name))
}

/** A short value, as it was written even if YAML takes it for a number or a date. */
export function textIn(file: Markdown, name: string): string | undefined {
  const { value, raw } = fieldIn(file, name) ?? {}
  const first = Array.isArray(value) ? value[0] : value
  return (typeof first === 'string' ? first : raw)?.trim() || undefined
}

/** Free text on one line. Unless it is quoted, ` #` and `[x]` are part of it. */
export function proseIn(file: Markdown, name: string): string | undefined {
  const { value, raw = '' } = fieldIn(file, name) ?? {}
  const text = typeof value === 'string' && /^(["'>|]|$)/.test(raw) ? value : raw
  return text.replace(/\s+/g, ' ').trim() || undefined
}

/** A yes or no. Throws for anything else. */
export function flagIn(file: Markdown, name: string): boolean | undefined {
  const field = fieldIn(file, name)
  if (!field) return undefined
  const word = typeof field.value === 'object' ? '' : String(field.value)
  if (/^(true|yes|on|1)$/i.test(word)) return true
  if (/^(false|no|off|0)$/i.test(word)) return false
  throw broken(field.line, `"${name}" must be true or false`)
}

/** A YAML list, or a string that is split at commas and spaces outside parentheses. */
export function listIn(file: Markdown, name: string): string[] | undefined {
  const field = fieldIn(file, name)
  if (!field) return undefined
  const { line, raw, value } = field
  const texts: unknown[] =
    value === undefined ? [raw.replace(/(^|\s)#.*/g, '')] : [value ?? []].flat()
  return texts.flatMap(text => {
    const items = typeof text === 'string' ? itemsOf(text) : undefined
    if (!items) throw broken(line, `"${name}" must be a list of names, with each "(" closed`)
    return items
  })
}

function itemsOf(text: string): string[] | undefined {
  const items = ['']
  let depth = 0
  for (const character of text) {
    // `Bash (git *)` must not become all of `Bash`.
    while (depth === 0 && character === '(' && items.length > 1 && !items.at(-1)) items.pop()
    if (character === '(') depth++
    if (character === ')' && --depth < 0) return undefined
    if (depth === 0 && /[\s,[\]"']/.test(character)) items.push('')
    else items[items.length - 1] += character
  }
  return depth === 0 ? items.filter(item => item !== '' && item !== '-') : undefined
}

/** The description, or else the start of the body. */
export function descriptionIn(file: Markdown): string {
  const firstLine = /^[#\s]*(.*)/.exec(file.body)?.[1] ?? ''
  return proseIn(file, 'description') ?? head(firstLine, 200)
}

/** A name that can be typed after a slash. Throws if nothing of it can. */
export function typeable(name: string): string {
  const plain = name
    .normalize('NFC')
    // Else C, C++ and C# would be one name.
    .replace(/(?<=\p{L})(\+\+|#)/gu, sign => (sign === '#' ? 'sharp' : 'pp'))
    .replace(/[^\p{L}\p{M}\p{N}_.:-]+/gu, '-')
    .replace(/^[^\p{L}\p{N}]+|-$/gu, '')
  if (plain === '' || plain.length > 100)
    throw broken(1, 'its name needs 1 to 100 letters, digits or "-". Rename it')
  return plain
}

/** How hard the model is to think. */
export function effortIn(file: Markdown & { remark(text: string): void }): Effort | undefined {
  const written = textIn(file, 'effort')?.toLowerCase()
  const effort = efforts.find(each => each === written)
  if (written && !effort && written !== 'inherit')
    file.remark(`${ignoredIn(file, ['effort'])}, since it is none of ${efforts.join(', ')}`)
  return effort
}

/** A sentence for each of these keys that the file has. */
export function ignoredIn(file: Markdown, names: readonly string[]): string[] {
  return names.flatMap(name => {
    const field = fieldIn(file, name)
    return field ? `line ${field.line}: "${name}" is ignored` : []
  })
}
