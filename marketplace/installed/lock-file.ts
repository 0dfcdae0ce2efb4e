import { dirname, join, relative, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { JsonObject } from 'taploop'
import { liesIn } from 'taploop/kit/workspace'
import { builtIn, builtInFolder } from '../markets/built-in.ts'
import { namePattern } from '../names.ts'
import { readStored, writeStored } from '../stored.ts'
import type { Kind, Release, Source } from '../types.ts'

/** What its user asked for, which is where an update looks. */
export type Wanted =
  { readonly marketplace: string; readonly range?: string } | { readonly source: Source }

/** An installed package, as the lock file pins it. */
export interface Locked {
  readonly kind: Kind
  readonly description: string
  readonly enabled: boolean
  /** Of its files, without its dependencies. */
  readonly hash: string
  readonly wanted: Wanted
  /** With its exact version, and its commit if it comes from git. */
  readonly release: Release
  /** The version and hash of each npm package that it needs. */
  readonly dependencies?: JsonObject
}

/** The installed packages, by name. */
export type Lock = ReadonlyMap<string, Locked>

const text = { type: 'string' }
const object = { type: 'object' }
const source = {
  type: 'object',
  required: ['type'],
  properties: { type: { enum: ['folder', 'git', 'archive', 'npm', 'inline'] } },
  additionalProperties: text,
}
const schema = {
  required: ['packages'],
  properties: {
    packages: {
      type: 'object',
      propertyNames: { pattern: namePattern },
      additionalProperties: {
        type: 'object',
        required: ['kind', 'description', 'enabled', 'hash', 'wanted', 'release'],
        properties: {
          ...{ kind: text, description: text, hash: text, dependencies: object },
          enabled: { type: 'boolean' },
          wanted: {
            type: 'object',
            properties: { marketplace: text, range: text, source },
            oneOf: [{ required: ['marketplace'] }, { required: ['source'] }],
          },
          release: {
            type: 'object',
            required: ['source'],
            properties: { source, version: text, integrity: text, taploop: text, files: object },
          },
        },
      },
    },
  },
}

/** The lock file of a home folder, or of a project's `.taploop`. */
export const lockPath = (root: string): string => join(root, 'plugins.lock.json')

/** What a change makes of one package. Without `after`, it is removed. */
export interface Pending {
  readonly name: string
  readonly after: Locked | undefined
}

/** Where a change is noted until the lock file has it. Git is kept out of that folder. */
export const pendingPath = (root: string): string => join(root, 'packages', 'pending.json')

type Stored = { readonly packages: Record<string, Locked> }

const pendingSchema = {
  required: ['name', 'packages'],
  properties: { ...schema.properties, name: { ...text, pattern: namePattern } },
}

export async function readLock(root: string): Promise<Lock> {
  return lockOf(await readStored<Stored>(lockPath(root), schema), root)
}

export async function readPending(root: string): Promise<Pending | undefined> {
  const stored = await readStored<Stored & { name: string }>(pendingPath(root), pendingSchema)
  return stored && { name: stored.name, after: lockOf(stored, root).get(stored.name) }
}

export function writePending(root: string, { name, after }: Pending): Promise<void> {
  return writeStored(pendingPath(root), { name, packages: { [name]: after } })
}

function lockOf(stored: Stored | undefined, root: string): Lock {
  const here = (source: Source): Source => {
    if (source.type === 'folder') return { ...source, path: resolve(root, source.path) }
    if (source.type !== 'archive' || URL.canParse(source.url)) return source
    return { ...source, url: pathToFileURL(resolve(root, source.url)).href }
  }
  const entries = Object.entries(stored?.packages ?? {})
  return new Map(
    entries.map(([name, each]) => [name, withSources(each, here, join(builtInFolder, name))]),
  )
}

/** What lies beside `root`, as in the same project, is named so that a clone finds it too. */
export function writeLock(root: string, lock: Lock): Promise<void> {
  const near = (path: string): string | undefined =>
    liesIn(dirname(root), path) ? relative(root, path).replaceAll(sep, '/') : undefined
  const portable = (source: Source): Source => {
    if (source.type === 'folder') return { ...source, path: near(source.path) ?? source.path }
    if (source.type !== 'archive' || !source.url.startsWith('file:///')) return source
    return { ...source, url: near(fileURLToPath(source.url)) ?? source.url }
  }
  const sorted = [...lock].sort(([a], [b]) => (a < b ? -1 : 1))
  const packages = sorted.map(([name, each]) => [name, withSources(each, portable, name)])
  return writeStored(lockPath(root), { packages: Object.fromEntries(packages) })
}

/** A built-in package lies wherever Taploop does, so its `path` is the caller's to give. */
function withSources(locked: Locked, move: (source: Source) => Source, path: string): Locked {
  const { wanted, release } = locked
  const isBuiltIn = 'marketplace' in wanted && wanted.marketplace === builtIn
  return {
    ...locked,
    wanted: 'source' in wanted ? { source: move(wanted.source) } : wanted,
    release: { ...release, source: isBuiltIn ? { type: 'folder', path } : move(release.source) },
  }
}
