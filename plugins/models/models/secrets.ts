import { unescape as decode } from 'node:querystring'
import { messageOf, type Prompt, TaploopError } from 'taploop'
import { basicToken, head, type ModelSettings } from 'taploop/kit'
import { ModelError } from 'taploop/kit/models'

/** Anything shorter is as likely a plain word, or a placeholder for a server that takes any key. */
const keyLength = 8

/**
 * Any adapter's error as a new one, whose message is one short line without the secrets of
 * the model and the request. Servers echo keys, and the original's stack and cause may hold them too.
 */
export function withoutSecrets(
  error: unknown,
  model: ModelSettings,
  sent?: Prompt,
  maxLength = 600,
): TaploopError {
  // Secrets go first: half of one would no longer be recognised.
  const line = messageOf(error)
    .replace(secretsOf(model, sent), '[hidden]')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
  const message = line.length > maxLength ? `${head(line, maxLength)}…` : line
  if (error instanceof ModelError) return new ModelError(error.code, message, error)
  if (error instanceof TaploopError) return new TaploopError(error.code, message)
  return new ModelError('adapter_failed', `The adapter "${model.provider}" failed: ${message}`)
}

function secretsOf({ apiKey, headers = {}, baseUrl, proxy }: ModelSettings, sent?: Prompt): RegExp {
  const url = baseUrl === undefined ? undefined : new URL(baseUrl)
  const added = Object.values(sent?.headers ?? {}).map(value => String(value).trim())
  const possible = [...Object.values(headers), ...added, ...(url?.searchParams.values() ?? [])]
    .flatMap(value => [value, value.replace(/^\w+ /, '')])
    .filter(value => value.length >= keyLength)
  const login = [baseUrl, proxy].flatMap(href => {
    const parsed = URL.parse(href ?? '')
    return parsed ? [decode(parsed.password || parsed.username), basicToken(parsed.href)] : []
  })
  const patterns = [apiKey, ...login, ...possible]
    .flatMap(secret => (secret ? [secret, encodeURIComponent(secret.toWellFormed())] : []))
    .sort((a, b) => b.length - a.length)
    .map(secret => {
      const literal = secret.replace(/[^\w]/g, '\\$&')
      return secret.length < keyLength ? `(?<![\\w-])${literal}(?![\\w-])` : literal
    })
  // The last pattern is a key that the server has masked only in the middle.
  return new RegExp([...patterns, '[\\w-]{1,16}\\*{4,}\\w{1,8}'].join('|'), 'g')
}
