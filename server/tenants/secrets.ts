import type { Json } from 'taploop'
import { findSecrets } from 'taploop/kit'

const secretName = /key|token|secret|pass|auth|credential|cookie|private|dsn|webhook/i
/** Whatever these hold goes to another program, under names that tell nothing. */
const opaque = /^(env|headers|headersHelper|args|hooks|statusLine|body)$/
/** As long as this, with letters and digits, it is more likely a key than a word. */
const longRun = /[\w+=-]{24,}/g

/** The texts in a setting that the operator is not shown again. In doubt, it is one. */
export function secretsIn(path: readonly string[], value: Json | undefined): string[] {
  if (typeof value === 'string') return isSecret(path, value) ? [value] : []
  if (typeof value !== 'object' || value === null) return []
  return Object.entries(value).flatMap(([key, inner]) => secretsIn([...path, key], inner))
}

export function holdsSecret(path: readonly string[], value: Json): boolean {
  return secretsIn(path, value).length > 0
}

function isSecret(path: readonly string[], text: string): boolean {
  const [plugin = ''] = path
  if (plugin === 'root') return false
  const isInstalled = plugin === 'loader' || plugin === 'mcp'
  // The name of a model, a server or a plugin is the operator's own, and says nothing.
  const names = path.slice(isInstalled ? 3 : plugin === 'models' ? 2 : 1)
  if (names.some(name => secretName.test(name) || opaque.test(name))) return true
  const url = text.includes('://') ? URL.parse(text) : null
  if (url && (url.username || url.password || url.search)) return true
  const runs = url || isInstalled ? (text.match(longRun) ?? []) : []
  return runs.some(run => /\d/.test(run) && /[a-z]/i.test(run)) || findSecrets(text).length > 0
}
