import { messageOf, TaploopError } from 'taploop'

/** A database URL, in the forms that are fit to show. */
export interface Address {
  /** Such as `db.example.com:5432/taploop`. */
  readonly name: string
  /** What an error says, less the password. */
  explain(error: unknown): string
}

/** Refuses a URL without quoting it. */
export function addressOf(url: string): Address {
  const parsed = parse(url)
  if (!parsed)
    throw new TaploopError(
      'invalid_database_url',
      'A database URL looks like postgres://USER:PASSWORD@HOST:5432/DATABASE. ' +
        'Percent-encode any @ / ? # % or space in its parts.',
    )
  return {
    name: parsed.name,
    explain(error) {
      // A name with several addresses fails with an AggregateError, which has only a code.
      const message = messageOf(error) || String((error as NodeJS.ErrnoException).code)
      return parsed.secrets.reduce((text, secret) => text.replaceAll(secret, '***'), message)
    },
  }
}

function parse(url: string): { name: string; secrets: string[] } | undefined {
  // After a bare / ? or # the rest of a password would pass for a host, and be sent and shown as one.
  if (!/^postgres(ql)?:\/\/[^/?#\s]*([/?][^@#\s]*)?$/.test(url)) return undefined
  try {
    // A socket's URL may have a user and no host, which `URL` does not take.
    const { host, pathname, password, searchParams } = new URL(url.replace('@/', '@localhost/'))
    const secrets = [password, decodeURIComponent(password), ...searchParams.getAll('password')]
    return { name: (searchParams.get('host') ?? host) + pathname, secrets: secrets.filter(Boolean) }
  } catch {
    return undefined
  }
}
