import semver from 'semver'
import { type JsonObject, TaploopError } from 'taploop'
import { schemaProblem } from 'taploop/plugins'
import { lookUp, type NpmOptions } from './npm.ts'
import type { Needs, Pin, Pinned } from './resolve.ts'

const text = { type: 'string' }
const place = 'node_modules/(@[\\w~-][\\w.~-]*/)?[\\w~-][\\w.~-]*'
const pinSchema = {
  type: 'object',
  propertyNames: { pattern: `^${place}(/${place})*$` },
  additionalProperties: {
    type: 'object',
    required: ['version', 'integrity'],
    properties: {
      version: { ...text, pattern: '^\\d+\\.\\d+\\.\\d' },
      integrity: text,
      name: text,
    },
  },
}

/** The name that the package at a pin's path is imported by. */
export const nameAt = (path: string): string => path.replace(/^.*node_modules\//, '')

/**
 * A pin may come from a lock file, which anyone may have edited. Its keys become paths, and a plan
 * shows only what the package needs, so it may hold nothing that does not follow from that.
 */
export async function checkedPin(
  given: JsonObject,
  needs: Needs,
  options: NpmOptions,
): Promise<Pin> {
  const problem = schemaProblem(pinSchema, given)
  if (problem) refuse(problem)
  const pin = given as Pin
  const reached = new Set<string>()

  async function follow(from: string, manifest: Needs): Promise<void> {
    const ranges = {
      ...manifest.peerDependencies,
      ...manifest.dependencies,
      ...manifest.optionalDependencies,
    }
    const next = Object.entries(ranges).map(async ([key, spec]) => {
      const path = nearest(pin, from, key)
      if (!path) return
      const { name = key, version } = pin[path] as Pinned
      const [, asked = key, range = spec] = /^npm:(@?[^@]+)@?(.*)$/s.exec(spec) ?? []
      // Further down, npm may settle a conflict of peers outside a range.
      const fits =
        from ||
        !semver.validRange(range) ||
        semver.satisfies(version, range, { includePrerelease: true })
      if (name !== asked || !fits) refuse(`${name}@${version} stands in for ${key}@${spec}`)
      if (reached.has(path)) return
      reached.add(path)
      await follow(`${path}/`, (await lookUp(name, version, options)) as Needs)
    })
    for (const ended of await Promise.allSettled(next)) if ('reason' in ended) throw ended.reason
  }

  for (const name of Object.keys(needs.dependencies ?? {}))
    if (!nearest(pin, '', name) && !(name in (needs.optionalDependencies ?? {})))
      refuse(`"${name}" is missing`)
  await follow('', needs)
  for (const path of Object.keys(pin)) if (!reached.has(path)) refuse(`nothing needs ${path}`)
  return pin
}

/** Where Node finds `name` from the folder `from`, which is empty or ends in a slash. */
function nearest(pin: Pin, from: string, name: string): string | undefined {
  const path = `${from}node_modules/${name}`
  if (pin[path]) return path
  return from ? nearest(pin, from.slice(0, from.lastIndexOf('node_modules/')), name) : undefined
}

function refuse(problem: string): never {
  throw new TaploopError(
    'invalid_pin',
    `The pinned dependencies cannot be used: ${problem}. Remove the package and install it again.`,
  )
}
