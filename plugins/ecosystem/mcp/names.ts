import { createHash } from 'node:crypto'

const maxLength = 64
const keptLength = maxLength - 9

/** A name with only the characters that every provider takes. */
function cleanName(name: string): string {
  return name.replace(/[^\w-]/g, '_')
}

/** It has no `__` and does not end in `_`, so `mcp__SERVER__` begins no other server's names. */
export function serverName(name: string): string {
  return cleanName(name).replace(/__+|_$/g, run => '-'.repeat(run.length))
}

/** How every name of this server begins. */
export function prefixOf(server: string): string {
  return `mcp__${server}__`.slice(0, keptLength)
}

/** What a tool or prompt is called. */
export interface Name {
  /** Within its server, for rules and grants. */
  readonly short: string
  /** For the model. */
  readonly full: string
}

/** A session's names for one kind of item. None ever moves, since rules and grants would follow. */
export class Names {
  readonly #given = new Map<string, Name>()
  readonly #taken = new Set<string>()

  /** A hash ends a name only if it would be too long, or is another's. */
  of(server: string, own: string, siblings: ReadonlySet<string>): Name {
    const key = JSON.stringify([server, own])
    const given = this.#given.get(key)
    if (given) return given
    const hash = (): string => createHash('sha256').update(key).digest('hex').slice(0, 8)
    const clean = cleanName(own)
    const taken = this.#taken.has(`${server}__${clean}`) || (clean !== own && siblings.has(clean))
    const short = taken ? `${clean}-${hash()}` : clean
    const long = `mcp__${server}__${short}`
    const full = long.length > maxLength ? `${long.slice(0, keptLength)}-${hash()}` : long
    this.#taken.add(`${server}__${short}`)
    this.#given.set(key, { short, full })
    return { short, full }
  }
}
