// npm is only ever given a name with a version, a range or a tag, and only to `view` and `cache add`.
// resolve.ts says why not to `install`.
import { createReadStream } from 'node:fs'
import { mkdtemp, readdir, readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import semver from 'semver'
import { type JsonObject, TaploopError } from 'taploop'
import { hashMismatch, integrityOf } from '../fetch/archive.ts'
import { redact } from '../fetch/credentials.ts'
import { limits, quoted, tooLarge } from '../fetch/limits.ts'
import type { Job } from '../types.ts'
import { type NpmCommand, runNpm } from './command.ts'

export const dependencyFields = [
  'dependencies',
  'optionalDependencies',
  'peerDependencies',
] as const

/** What a package.json asks for. */
export type Needs = { [Field in (typeof dependencyFields)[number]]?: Record<string, string> } & {
  peerDependenciesMeta?: Record<string, JsonObject | undefined>
  bundleDependencies?: unknown
}

/** One version of a package, as its registry describes it. */
export interface Manifest extends Needs, Partial<Record<'os' | 'cpu' | 'libc', string | string[]>> {
  readonly name: string
  readonly version: string
  readonly integrity: string
  readonly bin?: unknown
}

interface Viewed extends Manifest {
  readonly dist?: { readonly integrity?: string; readonly shasum?: string }
  readonly 'dist-tags'?: { readonly latest?: string }
  readonly deprecated?: string
}

interface CachedFile {
  readonly path: string
  readonly size: number
}

const fields = [
  ...dependencyFields,
  ...['peerDependenciesMeta', 'bundleDependencies', 'bin', 'os', 'cpu', 'libc'],
  ...['dist', 'dist-tags', 'deprecated'],
]
const namePattern = /^(@[\w~-][\w.~-]*\/)?[\w~-][\w.~-]*$/
const maxProcesses = 6

/** `NAME@RANGE` or `NAME@TAG`, unless npm would take it for a file, a folder or a URL. */
export function specOf(name: string, range: string): string | undefined {
  const isTag = /^\w[\w.-]*$/.test(range)
  const spec = `${name}@${semver.validRange(range, { loose: true }) ?? (isTag ? range : '/')}`
  return namePattern.test(name) && !/(\/|\.tgz|\.tar|\.tar\.gz)$/i.test(spec) ? spec : undefined
}

/** The npm registry that a job's settings name, or the one at `url`. */
export class NpmRegistry {
  readonly #job: Job
  readonly #url: string | undefined
  readonly #manifests = new Map<string, Promise<Manifest>>()
  readonly #queues: Promise<unknown>[] = Array(maxProcesses).fill(Promise.resolve())
  readonly #closing = new AbortController()
  #cutoff: Promise<number> | undefined

  constructor(job: Job, url?: string) {
    this.#job = { ...job, signal: AbortSignal.any([job.signal, this.#closing.signal]) }
    this.#url = url
  }

  /** Ends the look-ups that are still under way. */
  async close(): Promise<void> {
    this.#closing.abort()
    await Promise.all(this.#queues)
  }

  /** The packages that a search finds, up to `limit`. */
  async search<Value>(words: string, limit: number): Promise<Value[]> {
    const args = ['search', `--searchlimit=${limit}`, '--searchexclude=', ...this.#options([])]
    return listIn(await this.#run({ args, operands: [words], what: "npm's catalogue" }))
  }

  /** These fields, with the name and the version, of each version that a range or a tag means. */
  async view<Value>(name: string, range: string, wanted: readonly string[]): Promise<Value[]> {
    const spec = specOf(name, range)
    const what = redact(`${name}@${range}`)
    if (!spec)
      throw new TaploopError(
        'invalid_source',
        `${quoted(what)} is not an npm package with a version, range or tag.`,
      )
    const args = ['view', ...this.#options([name])]
    return listIn(await this.#run({ args, operands: [spec, 'name', 'version', ...wanted], what }))
  }

  /** The version that npm would install for a range or a tag. */
  manifest(name: string, range: string): Promise<Manifest> {
    const key = `${name}@${range}`
    const manifest = this.#manifests.get(key) ?? this.#choose(name, range)
    this.#manifests.set(key, manifest)
    return manifest
  }

  async #choose(name: string, range: string): Promise<Manifest> {
    this.#cutoff ??= this.#readCutoff()
    const cutoff = await this.#cutoff
    // To `npm view`, `*` means the tag `latest`.
    const all = cutoff < Infinity && semver.validRange(range) === '*' ? '>=0.0.1' : range
    const viewed = await this.view<Viewed>(name, all, fields)
    const [dated] =
      cutoff < Infinity ? await this.view<{ time?: JsonObject }>(name, '*', ['time']) : []
    const rank = (each: Viewed): number =>
      each.deprecated ? 0 : each.version === each['dist-tags']?.latest ? 2 : 1
    const [best] = viewed
      .filter(({ version }) => semver.valid(version))
      .filter(({ version }) => !(Date.parse(`${dated?.time?.[version]}`) > cutoff))
      .sort((a, b) => rank(b) - rank(a) || semver.rcompare(a.version, b.version))
    if (!best) {
      const age = cutoff < Infinity ? " that is old enough for npm's settings" : ''
      throw new TaploopError('not_found', `There is no version of ${name}@${range}${age}.`)
    }
    const { version, dist: { integrity, shasum } = {} } = best
    const hash = integrity ?? (shasum && `sha1-${Buffer.from(shasum, 'hex').toString('base64')}`)
    if (!hash)
      throw new TaploopError('npm_failed', `The registry gives no hash for ${name}@${version}.`)
    const manifest = { ...best, name, integrity: hash }
    this.#manifests.set(`${name}@${version}`, Promise.resolve(manifest))
    return manifest
  }

  /** A user's settings may refuse what is newer than this time. `npm view` does not heed them. */
  async #readCutoff(): Promise<number> {
    const { npm = {} } = this.#job
    // Settings that are given are all that npm gets, so a process is spared if they set no age.
    if (npm !== 'user' && !Object.keys(npm).some(key => /before|release/i.test(key)))
      return Infinity
    const operands = ['before', 'min-release-age']
    const output = await this.#run({ args: ['config', 'get'], operands, what: "npm's settings" })
    const [before = '', days] = operands.map(
      key => new RegExp(`^${key}=(.*)`, 'm').exec(output)?.[1],
    )
    return Date.parse(before) || (Number(days) ? Date.now() - Number(days) * 86_400_000 : Infinity)
  }

  /** Downloads archives. What it gives reads one, which has the hash that its registry promised. */
  async download(
    manifests: readonly Manifest[],
    what: string,
  ): Promise<(manifest: Manifest) => Promise<Buffer>> {
    const cache = await mkdtemp(join(this.#job.scratch, 'npm-cache-'))
    const stop = new AbortController()
    const job = { ...this.#job, signal: AbortSignal.any([this.#job.signal, stop.signal]) }
    const measure = async (): Promise<void> => {
      let bytes = 0
      for (const file of await filesIn(cache)) {
        if (await isTooLarge(file)) throw tooLarge(what, limits.download)
        bytes += file.size
      }
      if (!job.signal.aborted)
        job.onProgress({ stage: 'download', message: `Downloading ${what}`, bytes })
    }
    const timer = setInterval(() => measure().catch(error => stop.abort(error)), 250)
    try {
      const specs = [...new Set(manifests.map(({ name, version }) => `${name}@${version}`))]
      const args = ['cache', 'add', ...this.#options(manifests.map(({ name }) => name))]
      // A command line on Windows holds 32,000 characters.
      while (specs.length > 0)
        await runNpm({ args, operands: specs.splice(0, 100), what, cache }, job)
      await measure()
    } finally {
      clearInterval(timer)
      stop.abort()
    }
    return readerOf(cache, manifests)
  }

  /** A scope's own registry would beat the one that was named. */
  #options(names: readonly string[]): string[] {
    const scopes = new Set(names.flatMap(name => name.match(/^@[^/]+/) ?? []))
    const keys = ['registry', ...[...scopes].map(scope => `${scope}:registry`)]
    return this.#url ? ['--scope=', ...keys.map(key => `--${key}=${this.#url}`)] : []
  }

  #run(command: NpmCommand): Promise<string> {
    const output = Promise.resolve(this.#queues.shift()).then(() => runNpm(command, this.#job))
    this.#queues.push(output.catch(() => {}))
    return output
  }
}

/** npm prints nothing for no result, and one result without its list. */
function listIn<Value>(output: string): Value[] {
  return [JSON.parse(output.trim() || '[]')].flat()
}

/** Files come and go while npm works. */
async function filesIn(folder: string): Promise<CachedFile[]> {
  const files = []
  for (const name of await readdir(folder, { recursive: true }).catch(() => [])) {
    const info = await stat(join(folder, name)).catch(() => undefined)
    if (info?.isFile()) files.push({ path: join(folder, name), size: info.size })
  }
  return files
}

/** A registry's list of versions, which is JSON, may be larger than an archive may be. */
async function isTooLarge({ path, size }: CachedFile): Promise<boolean> {
  if (size <= limits.download) return false
  const first = await text(createReadStream(path, { end: 0 })).catch(() => '{')
  return first !== '{' || size > limits.unpacked
}

/** An archive is known by its hash, so nothing depends on how npm lays its cache out. */
async function readerOf(cache: string, manifests: readonly Manifest[]) {
  const hashesIn = ({ integrity }: Manifest): string[] => integrity.split(/\s+/)
  const kinds = new Set(manifests.flatMap(hashesIn).map(hash => hash.replace(/-.*/, '-')))
  const paths = new Map<string, string>()
  for (const { path } of await filesIn(cache)) {
    const bytes = await readFile(path)
    for (const kind of kinds) paths.set(integrityOf(bytes, kind), path)
  }
  return async (manifest: Manifest): Promise<Buffer> => {
    const id = `${manifest.name}@${manifest.version}`
    const [path] = hashesIn(manifest).flatMap(hash => paths.get(hash) ?? [])
    if (!path) throw hashMismatch(id, manifest.integrity, 'another archive')
    return readFile(path)
  }
}
