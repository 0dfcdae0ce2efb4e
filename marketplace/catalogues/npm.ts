import semver from 'semver'
import { TaploopError } from 'taploop'
import { npmOptions, withNpm } from '../fetch/npm.ts'
import { checkName, namePattern } from '../names.ts'
import type { Catalogue, Job, Listing, Release } from '../types.ts'
import { attempt, describeUnusable, matches, usable, validated } from './listed.ts'

interface Manifest {
  readonly name: string
  readonly version: string
  readonly description?: string
  readonly keywords?: string | readonly string[]
  readonly peerDependencies?: { readonly taploop?: string }
  readonly dist?: { readonly integrity?: string }
}

interface Packument {
  readonly 'dist-tags'?: { readonly latest?: string }
  readonly versions?: Readonly<Record<string, Manifest | undefined>>
}

const keyword = 'taploop-plugin'
const pageSize = 250
const maxPages = 4

const text = { type: 'string' }
const manifestSchema = {
  type: 'object',
  required: ['name', 'version'],
  properties: {
    ...{ name: text, version: text, description: { type: ['string', 'null'] } },
    keywords: { type: ['string', 'array', 'null'], items: text },
    peerDependencies: { type: 'object', properties: { taploop: text } },
    dist: { type: 'object', properties: { integrity: text } },
  },
}

/** The packages of an npm registry that are for Taploop. */
export function npmCatalogue(registry: string | undefined, job: Job): Catalogue {
  const skipped = new Set<string>()
  return {
    name: 'npm',
    get skipped() {
      return [...skipped]
    },
    async search(words) {
      job.onProgress({ stage: 'catalogue', message: `Searching ${registry ?? 'npm'}` })
      const all: Manifest[] = []
      for (let page = 0; all.length === page * pageSize && page < maxPages; page++)
        all.push(...(await searchPage(`keywords:${keyword}`, all.length, registry, job)))
      if (all.length === maxPages * pageSize)
        skipped.add(`Only the first ${all.length} packages were read.`)
      // Verdaccio matches names only, and npm refuses a text that is too short.
      const named = await searchPage(words[0] ?? '', 0, registry, job).catch(() => [])
      job.signal.throwIfAborted()
      const found = new Map<string, Listing>()
      for (const manifest of [...all, ...named].filter(isForTaploop)) {
        const entry = await attempt(String(manifest.name), () => listingOf(manifest, registry))
        if ('reason' in entry) skipped.add(describeUnusable(entry))
        else if (matches(entry, words)) found.set(entry.name, entry)
      }
      return [...found.values()]
    },
    async find(name) {
      if (!new RegExp(namePattern).test(name)) return undefined
      // A scope's own registry would beat the one that the address names.
      const packument = await ask<Packument>(
        name.replace('/', '%2f'),
        registry ? {} : { spec: name },
        registry,
        job,
      )
      const { versions = {}, 'dist-tags': tags } = packument ?? {}
      const numbers = semver.rsort(Object.keys(versions).filter(each => semver.valid(each)))
      const latest = versions[tags?.latest ?? numbers[0] ?? '']
      // A slip of the finger must not load just any package as a plugin.
      if (!latest || !isForTaploop(latest)) return undefined
      const read = (manifest?: Manifest) =>
        attempt(name, () => listingOf({ ...manifest, name }, registry))
      const all = await Promise.all(numbers.map(number => read(versions[number])))
      const releases = all.flatMap(each => ('reason' in each ? [] : each.releases))
      return { ...usable(await read(latest)), releases }
    },
  }
}

async function searchPage(
  text: string,
  from: number,
  registry: string | undefined,
  job: Job,
): Promise<Manifest[]> {
  const query = { text, size: pageSize, from }
  const answer = await ask<{ objects?: unknown }>('/-/v1/search', { query }, registry, job)
  if (!Array.isArray(answer?.objects))
    throw new TaploopError('invalid_catalogue', 'This npm registry cannot be searched.')
  return answer.objects.map(each => ({
    version: each?.package?.['dist-tags']?.latest,
    ...each?.package,
  }))
}

/** `undefined` means that the registry has no such thing. */
async function ask<Value>(
  path: string,
  request: object,
  registry: string | undefined,
  job: Job,
): Promise<Value | undefined> {
  const { default: fetch } = await import('npm-registry-fetch')
  const chosen = registry && { registry, scope: '' }
  const options = npmOptions({ ...job, npm: { ...job.npm, ...chosen } })
  const asked = () => fetch.json(path, { ...options, ...request }) as Promise<Value>
  return withNpm("npm's catalogue", job, asked).catch(error => {
    if (error.code !== 'not_found') throw error
    return undefined
  })
}

function isForTaploop(manifest: Manifest | undefined): boolean {
  const hasKeyword = [manifest?.keywords].flat().includes(keyword)
  return hasKeyword || manifest?.peerDependencies?.taploop !== undefined
}

function listingOf(value: unknown, registry: string | undefined): Listing {
  const manifest = validated<Manifest>(manifestSchema, value)
  const { name, version, description, keywords, peerDependencies, dist } = manifest
  checkName(name)
  if (!semver.valid(version)) throw new Error('Its version is not like 1.2.3.')
  const release: Release = {
    version,
    source: { type: 'npm', package: name, version, ...(registry && { registry }) },
    integrity: dist?.integrity,
    taploop: peerDependencies?.taploop,
  }
  return {
    ...{ name, kind: 'plugin', description: description ?? '', releases: [release] },
    keywords: [keywords ?? []].flat().filter(each => each !== keyword),
  }
}
