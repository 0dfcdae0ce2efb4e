import { privateKeysIn } from './keys.ts'
import { rules } from './libraries.ts'

/** Where a secret lies in a text. */
export interface Finding {
  readonly kind: string
  readonly start: number
  readonly end: number
}

/**
 * The rest of secretlint's preset is no use here: its rules read files, let a comment switch the
 * scan off, report the wrong range, or miss what has line numbers. `patterns` stands in for them.
 */
const vendors = /-rule-(1password|anthropic|github|linear|npm|openai|sendgrid|shopify|slack)$/

/**
 * The last group, if there is one, is the secret. For linear time, a repetition is either bounded,
 * last in its pattern, or cannot hold the start of another match.
 */
const patterns: readonly (readonly [string, RegExp])[] = [
  ['aws', /(?:secret_?access_?key|session_?token)["']?\s{0,9}[:=]\s{0,9}["']?([\w+/=]{40,})/dgi],
  ['anthropic', /\bsk-ant-[\w-]{32,}/dg],
  ['api-key', /\bsk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{32,}|[A-Za-z\d]{32,})/dg],
  ['gitlab', /\bglpat-[\w.-]{20,}/dg],
  ['google', /\b(?:AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w.-]{40,})/dg],
  ['huggingface', /\bhf_[A-Za-z]{34}\b/dg],
  ['npm', /:_(?:authToken|auth|password) ?= ?"?([\w+/=.-]{8,})/dg],
  ['stripe', /\b(?:[rs]k_(?:live|test)|whsec)_[A-Za-z\d]{24,}/dg],
  ['jwt', /(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}/dg],
  ['authorization', /authorization["']?: ?["']?(?:bearer|basic|token) ([\w+/=.~-]{16,})/dgi],
  ['password', /:\/\/[^\s:/@]{0,200}:(?![$<{]|%s@|pass(?:word)?@)([^\s/[\]"']{4,200})@/dg],
]

/** The end of a name that marks its value as a secret. */
export const secretName =
  /(secret|token|pass(?:word|wd|phrase)|_pass|(?:api|access|private|secret|encryption|signing)[_-]?key(?:_base)?)/
/** A quote has a backslash inside JSON, as in a notebook's file. */
const gets = /(?:\\?["'])?(?:: str(?:ing)?)?[ \t]{0,40}(?:=>|:=|[:=])[ \t]{0,40}(\\?["'])?/
const quotedOrBare =
  /((?<=["'])[^\s"'\\$<{[][^\s"'\\]{7,}|[\w+/=.~!@#%^&*-][\w+/=.~!@#%^&*$:?-]{7,})/
const assignment = new RegExp(secretName.source + gets.source + quotedOrBare.source, 'dgi')

/** Every secret that is known by its shape or by the name that it is given. They may overlap. */
export function findSecrets(text: string): Finding[] {
  const shaped = patterns.flatMap(([kind, pattern]) =>
    Array.from(text.matchAll(pattern), match => findingOf(kind, match)),
  )
  const named = [...text.matchAll(assignment)].filter(isLiteral)
  return [
    ...vendorKeysIn(text),
    ...privateKeysIn(text),
    ...shaped,
    ...named.map(match => findingOf('credential', match)),
  ]
}

function findingOf(kind: string, { indices }: RegExpMatchArray): Finding {
  const [start, end] = indices?.at(-1) ?? [0, 0]
  return { kind, start, end }
}

/** Code assigns to such names all the time, and must stay readable. */
function isLiteral(match: RegExpExecArray): boolean {
  const [whole, name = '', quote, value = ''] = match
  if (!/\d/.test(value) || !/[a-z]/i.test(value)) return false
  if (/^[A-Z\d]+_[A-Z\d_]+$|:\/\/|^[.~]+\/|\$\{|\{\{/.test(value)) return false
  if (quote) return true
  const after = match.input[match.index + whole.length] ?? ''
  if (/[([<]/.test(after) || /^[!&*]?[a-z_]\w*(\??\.|::)[a-z_#]/i.test(value)) return false
  return name === name.toUpperCase() || !isIdentifier(value)
}

/** Words with a number among them, such as `Uint8Array` or `key_b64`. */
function isIdentifier(value: string): boolean {
  const hasWords = /[a-z]{3}/.test(value) && /_|[a-z\d][A-Z]/.test(value)
  return hasWords && /^[a-z_]+(\d{1,2}|\d+[a-z_]+)$/i.test(value)
}

/** Gives the rules the little that they use of secretlint's core, which is asynchronous. */
function vendorKeysIn(content: string): Finding[] {
  const found: Finding[] = []
  for (const rule of rules) {
    const kind = vendors.exec(rule.meta.id)?.[1]
    if (!kind) continue
    const report = ({ range: [start, end] }: { range: [number, number] }): void =>
      void found.push({ kind, start, end })
    const context = { createTranslator: () => () => '', report }
    rule.create(context as never, {}).file?.({ content } as never)
  }
  return found
}
