/** Where a secret lies in a text. */
export interface SecretFinding {
  readonly kind: string
  readonly start: number
  readonly end: number
}

/**
 * The last group, if there is one, is the secret. For linear time, a repetition is either bounded,
 * last in its pattern, or cannot hold the start of another match.
 */
const patterns: readonly (readonly [string, RegExp])[] = [
  ['aws', /(?:secret_?access_?key|session_?token)["']?\s{0,9}[:=]\s{0,9}["']?([\w+/=]{40,})/dgi],
  ['anthropic', /\bsk-ant-[\w-]{32,}/dg],
  ['api-key', /\bsk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{32,}|[A-Za-z\d]{32,})/dg],
  ['github', /\b(?:gh[oprsu]_[A-Za-z\d]{36}|github_pat_\w{82})\b/dg],
  ['gitlab', /\bglpat-[\w.-]{20,}/dg],
  ['google', /\b(?:AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w.-]{40,})/dg],
  ['huggingface', /\bhf_[A-Za-z]{34}\b/dg],
  ['npm', /:_(?:authToken|auth|password) ?= ?"?([\w+/=.-]{8,})/dg],
  ['npm', /\bnpm_[A-Za-z\d]{36}\b/dg],
  ['slack', /\bxox[abprs]-\d{8,14}-[A-Za-z\d-]{20,}/dg],
  ['stripe', /\b(?:[rs]k_(?:live|test)|whsec)_[A-Za-z\d]{24,}/dg],
  ['jwt', /(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}/dg],
  ['authorization', /authorization["']?: ?["']?(?:bearer|basic|token) ([\w+/=.~-]{16,})/dgi],
  ['password', /:\/\/[^\s:/@]{0,200}:(?![$<{]|%s@|pass(?:word)?@)([^\s/[\]"']{4,200})@/dg],
]

/** The end of a name that marks its value as a secret. */
const secretName =
  /(secret|token|pass(?:word|wd|phrase)|_pass|(?:api|access|private|secret|encryption|signing)[_-]?key(?:_base)?)/
/** A quote has a backslash inside JSON, as in a notebook's file. */
const gets = /(?:\\?["'])?(?:: str(?:ing)?)?[ \t]{0,40}(?:=>|:=|[:=])[ \t]{0,40}(\\?["'])?/
const quotedOrBare =
  /((?<=["'])[^\s"'\\$<{[][^\s"'\\]{7,}|[\w+/=.~!@#%^&*-][\w+/=.~!@#%^&*$:?-]{7,})/
const assignment = new RegExp(secretName.source + gets.source + quotedOrBare.source, 'dgi')

/** The tokens that are known by their shape, and the values that a name marks. They may overlap. */
export function findSecrets(text: string): SecretFinding[] {
  const shaped = patterns.flatMap(([kind, pattern]) =>
    Array.from(text.matchAll(pattern), match => findingOf(kind, match)),
  )
  const named = [...text.matchAll(assignment)].filter(isLiteral)
  return [...shaped, ...named.map(match => findingOf('credential', match))]
}

function findingOf(kind: string, { indices }: RegExpMatchArray): SecretFinding {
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
