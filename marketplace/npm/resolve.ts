// npm's own resolver is not safe on a stranger's package, since it fetches a git, URL or file
// dependency, at any depth, before there is a lock file to check. In npm 10, which comes with
// Node 20, even `install --package-lock-only --ignore-scripts` then runs a `prepare` script: for
// `github:OWNER/REPO#SHA`, pacote downloads an archive without git, and prepares it with no regard
// to `ignore-scripts` or `script-shell`. npm would also follow a dependency's own shrinkwrap file.
import semver from 'semver'
import { TaploopError } from 'taploop'
import { redact } from '../fetch/credentials.ts'
import { limits, quoted } from '../fetch/limits.ts'
import { type dependencyFields, type Needs, type NpmRegistry, specOf } from './registry.ts'

/** Each installed package, by its path from the plugin's folder. */
export type Pin = Record<string, Pinned>

export type Pinned = {
  readonly version: string
  readonly integrity: string
  /** Its name in the registry, if it is installed under another. */
  readonly name?: string
  /** It is left out on a system that it is not made for. */
  readonly optional?: true
}

/** What a package asks for under the name `key`. */
interface Dependency {
  readonly key: string
  readonly name: string
  readonly range: string
  readonly field: (typeof dependencyFields)[number]
}

const maxPackages = 2000

/** A package's dependencies, less Taploop, which the loader supplies. All are on a registry. */
export function dependenciesOf(needs: Needs): Dependency[] {
  const all = new Map<string, Dependency>()
  for (const field of ['peerDependencies', 'dependencies', 'optionalDependencies'] as const)
    for (const [key, spec] of Object.entries(needs[field] ?? {})) {
      if (key === 'taploop' || [needs.bundleDependencies].flat().includes(key)) continue
      const [, name = key, range = `${spec}`] = /^npm:(@?[^@]+)@?(.*)$/s.exec(spec) ?? []
      if (!specOf(key, range) || !specOf(name, range))
        throw new TaploopError(
          'unsafe_dependency',
          `A dependency does not come from an npm registry: ${quoted(redact(`${key}@${spec}`))}. ` +
            'Git, file, link and URL dependencies are refused, so it has to be published first.',
        )
      if (name === 'taploop')
        throw new TaploopError(
          'unsafe_dependency',
          'A dependency is Taploop under another name. Import it as "taploop", which is supplied.',
        )
      all.set(key, { key, name, range, field })
    }
  return [...all.values()]
}

/** Where Node finds `name` from the folder `from`, which is empty or ends in a slash. */
export function nearest(pin: Pin, from: string, name: string): string | undefined {
  const path = `${from}node_modules/${name}`
  if (pin[path]) return path
  return from ? nearest(pin, parentOf(from), name) : undefined
}

function parentOf(folder: string): string {
  return folder.slice(0, folder.lastIndexOf('node_modules/'))
}

/** With a second copy of a peer, a package and the plugin would not share its state or classes. */
function checkPeer(pin: Pin, from: string, { key, range }: Dependency): void {
  const version = pin[`node_modules/${key}`]?.version
  if (!version || !semver.validRange(range)) return
  if (semver.satisfies(version, range, { includePrerelease: true })) return
  throw new TaploopError(
    'npm_failed',
    `The package depends on ${key}@${version}, but ${from.slice('node_modules/'.length, -1)} ` +
      `needs ${key}@${range} as a peer. Its package.json has to name versions that fit each other.`,
  )
}

/** Chooses the version and place of every dependency, breadth first. It fetches no code. */
export async function resolve(
  root: Needs,
  registry: NpmRegistry,
  omitOptional: boolean,
): Promise<Pin> {
  const pin: Pin = {}
  const queue: { from: string; optional: boolean; dependency: Dependency }[] = []

  function placed(from: string, { key, name, range }: Dependency): string | undefined {
    const path = nearest(pin, from, key)
    const { name: its = key, version = '' } = pin[path ?? ''] ?? {}
    return its === name && semver.satisfies(version, range, { loose: true }) ? path : undefined
  }

  function enqueue(from: string, needs: Needs, underOptional: boolean): void {
    for (const dependency of dependenciesOf(needs)) {
      const { key, name, range, field } = dependency
      if (field === 'peerDependencies' && needs.peerDependenciesMeta?.[key]?.optional) continue
      if (field === 'optionalDependencies' && omitOptional) continue
      queue.push({ from, dependency, optional: underOptional || field === 'optionalDependencies' })
      // It is looked up meanwhile. A failure is reported in its turn.
      if (!placed(from, dependency)) registry.manifest(name, range).catch(() => {})
    }
  }

  enqueue('', root, false)
  const direct = new Set(queue.map(({ dependency }) => `node_modules/${dependency.key}/`))
  for (const { from, dependency, optional } of queue) {
    const { key, name, range, field } = dependency
    const isPeer = field === 'peerDependencies'
    if (isPeer && direct.has(from) && direct.has(`node_modules/${key}/`))
      checkPeer(pin, from, dependency)
    const known = placed(from, dependency)
    const manifest = await registry
      .manifest(name, pin[known ?? '']?.version ?? range)
      .catch(error => {
        // An optional package may be missing. Any other failure would leave a hole in the pin.
        if (!optional || error.code !== 'not_found') throw error
      })
    if (!manifest) continue
    const { version, integrity } = manifest
    const same = placed(from, { ...dependency, range: version })
    // Seen from the top, a package's peers could be others than those of what needs it.
    const hasPeers = dependenciesOf(manifest).some(({ field }) => field === 'peerDependencies')
    // A peer goes beside the package that names it, where its siblings find the same copy.
    const near = isPeer ? parentOf(from) : from
    const folder = nearest(pin, from, key) ? from : hasPeers ? near : ''
    const path = same ?? `${folder}node_modules/${key}`
    if (same && (optional || !pin[same]?.optional)) continue
    pin[path] = { version, integrity, ...(name !== key && { name }), ...(optional && { optional }) }
    if (Object.keys(pin).length > maxPackages)
      throw new TaploopError('too_large', 'It has more than the limit of 2,000 dependencies.')
    if (path.split('/node_modules/').length > limits.depth)
      throw new TaploopError('too_large', `Its dependencies are more than 32 deep, at ${name}.`)
    enqueue(`${path}/`, manifest, optional)
  }
  return Object.fromEntries(Object.entries(pin).sort(([a], [b]) => (a < b ? -1 : 1)))
}
