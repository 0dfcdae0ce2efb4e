import { TaploopError } from 'taploop'

/** A query parameter that is likely to hold a secret. */
export const secretParameter =
  /[?&][\w-]*(token|secret|password|key|sig|signature|auth|credential)=/i

/** Text whose URLs have no login or query: fit to be shown. */
export function redact(text: string): string {
  return text.replace(/(?<=:\/\/)[^\s/]*@/g, '').replace(/(:\/\/[^\s?]*)(\?[^\s'"]*)?/g, '$1')
}

/** A URL without its login. The user of SSH is no secret, and is needed. */
export function withoutLogin(url: string): string {
  return /^ssh:/i.test(url)
    ? url.replace(/^(ssh:\/\/[^/:@]*):[^/]*@/i, '$1@')
    : url.replace(/^([\w+]+:\/\/)[^/]*@/, '$1')
}

/** Throws if a URL holds a password or a token. */
export function refuseCredentials(url: string): void {
  if (withoutLogin(url) === url && !secretParameter.test(url)) return
  throw new TaploopError(
    'invalid_source',
    `The URL ${redact(url)} holds a password or token, which the lock file would keep. For git, ` +
      'use SSH or a credential helper. For an archive, download it and install the file.',
  )
}
