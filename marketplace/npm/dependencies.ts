import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { type JsonObject, TaploopError } from 'taploop'
import { checkIntegrity, unpack } from '../fetch/archive.ts'
import { readJson } from '../json.ts'
import type { Job } from '../types.ts'
import { runNpm } from './command.ts'
import { checkedPin, nameAt } from './pin.ts'
import { dependencyFields, type Manifest, type Needs, NpmRegistry } from './registry.ts'
import { dependenciesOf, type Pin, resolve } from './resolve.ts'

const text = { type: 'string' }
const ranges = { type: 'object', additionalProperties: text }
const needsSchema = {
  type: 'object',
  properties: Object.fromEntries(dependencyFields.map(field => [field, ranges])),
}

/**
 * Installs a package's production dependencies, running no scripts, and gives their pin. With
 * `pinned` it installs exactly those. A failure leaves the folder as it was.
 */
export async function installDependencies(
  folder: string,
  job: Job,
  pinned?: JsonObject,
  { omitOptional = false } = {},
): Promise<JsonObject | undefined> {
  const manifest = await readJson<Needs>(join(folder, 'package.json'), needsSchema)
  // A package's own `node_modules` is never copied.
  const needs = { ...manifest, bundleDependencies: [] }
  if (dependenciesOf(needs).length === 0) return undefined

  const registry = new NpmRegistry(job)
  const stage = await mkdtemp(join(folder, '.dependencies-'))
  try {
    job.onProgress({ stage: 'dependencies', message: 'Resolving dependencies' })
    const pin = await checkedPin(
      pinned ?? (await resolve(needs, registry, omitOptional)),
      needs,
      registry,
    )
    await install(pin, stage, registry, job)
    await rm(join(folder, 'node_modules'), { recursive: true, force: true })
    await rename(join(stage, 'node_modules'), join(folder, 'node_modules'))
    return pin
  } finally {
    await registry.close()
    await rm(stage, { recursive: true, force: true, maxRetries: 3 })
  }
}

/** Dependencies are unpacked as any package is, so the same limits and refusals hold. */
async function install(pin: Pin, stage: string, registry: NpmRegistry, job: Job): Promise<void> {
  const wanted = new Map<string, Manifest>()
  // Sorted, a package is in place before those that lie inside it.
  for (const path of Object.keys(pin).sort()) {
    const { version, optional, name = nameAt(path) } = pin[path] as Pin[string]
    const manifest = await registry.manifest(name, version)
    if (fitsHere(manifest)) wanted.set(path, manifest)
    else if (!optional)
      throw new TaploopError('npm_failed', `${name}@${version} is not made for this system.`)
  }
  const read = await registry.download([...wanted.values()], 'the dependencies')
  await mkdir(join(stage, 'node_modules'))
  for (const [path, manifest] of wanted) {
    const id = `${manifest.name}@${manifest.version}`
    job.onProgress({ stage: 'dependencies', message: `Installing ${id}` })
    const bytes = await read(manifest)
    checkIntegrity(bytes, `${pin[path]?.integrity}`, id)
    await rm(join(stage, path), { recursive: true, force: true })
    await unpack(bytes, id, join(stage, path), job.signal)
  }
  if (![...wanted.values()].some(({ bin }) => bin)) return
  // Without scripts, all that a rebuild does is to fill `node_modules/.bin`.
  const dependencies = Object.fromEntries([...wanted.keys()].map(path => [nameAt(path), '*']))
  await writeFile(join(stage, 'package.json'), JSON.stringify({ dependencies }))
  await runNpm({ args: ['rebuild', '--bin-links'], what: 'the dependencies', cwd: stage }, job)
}

function fitsHere({ os, cpu, libc }: Manifest): boolean {
  const allows = (given: string | string[] = [], here: string): boolean => {
    const list = [given].flat()
    const only = list.filter(each => !/^(!|any$)/.test(each))
    return !list.includes(`!${here}`) && (only.length === 0 || only.includes(here))
  }
  return (
    allows(os, process.platform) && allows(cpu, process.arch) && (!libc || allows(libc, libcHere()))
  )
}

function libcHere(): string {
  // A report would otherwise look up the name of every open socket's peer.
  Object.assign(process.report, { excludeNetwork: true })
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } }
  return header.glibcVersionRuntime ? 'glibc' : 'musl'
}
