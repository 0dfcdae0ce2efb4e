import { randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { realpath, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, join, relative } from 'node:path'
import { type JsonObject, messageOf, TaploopError } from 'taploop'
import { checkout } from '../fetch/checkout.ts'
import { download } from '../fetch/download.ts'
import { readJson } from '../json.ts'
import { checkedIndex, indexFile, registryFormat } from '../registry/format.ts'
import type { Address, Catalogue, Job } from '../types.ts'
import { describeAddress } from './address.ts'
import { marketplaceCatalogue, marketplaceFiles } from './marketplace-json.ts'
import { inside, type OnDisk, type Origin } from './origin.ts'
import { registryCatalogue } from './registry.ts'

interface Found {
  readonly value: JsonObject
  readonly origin: Origin
}

const names = [indexFile, ...marketplaceFiles]
const maxBytes = 20_000_000

/** Opens the registry or the `marketplace.json` in a folder, in a repository or on the web. */
export async function openFiles(
  address: Extract<Address, { type: 'folder' | 'git' | 'url' }>,
  job: Job,
): Promise<Catalogue> {
  const where = describeAddress(address)
  let found: Found | undefined
  if (address.type === 'url') found = await onWeb(address.url, job)
  else if (address.type === 'folder') found = await atPath(address.path)
  else {
    const { folder, sha } = await checkout({ url: address.url, ref: address.ref }, job)
    found = await onDisk({ ...address, sha, root: await realpath(folder) }, names, where)
  }
  if (!found)
    throw new TaploopError(
      'catalogue_not_found',
      `There is no marketplace at ${where}: it needs one of ${names.join(', ')}. Check the address.`,
    )
  const { value, origin } = found
  return value.format === registryFormat || 'packages' in value
    ? registryCatalogue(checkedIndex(value, where), origin)
    : marketplaceCatalogue(value, origin, where)
}

/** A folder, or the catalogue's file itself. */
async function atPath(given: string): Promise<Found | undefined> {
  if (!existsSync(given)) return undefined
  const path = await realpath(given)
  if ((await stat(path)).isDirectory()) return onDisk({ type: 'folder', root: path }, names, given)
  const folder = dirname(path)
  const root = basename(folder) === '.claude-plugin' ? dirname(folder) : folder
  return onDisk({ type: 'folder', root }, [relative(root, path).replaceAll('\\', '/')], root)
}

async function onDisk(
  origin: OnDisk,
  candidates: readonly string[],
  where: string,
): Promise<Found | undefined> {
  const name = candidates.find(each => existsSync(join(origin.root, each)))
  if (!name) return undefined
  const path = await inside(origin, name).catch(cause => {
    throw new TaploopError('invalid_catalogue', `In ${where}, ${messageOf(cause)}`)
  })
  return { origin, value: await read(path, `${name} in ${where}`) }
}

/** The catalogue's own URL, or that of the folder or the page beside it. */
async function onWeb(given: string, job: Job): Promise<Found | undefined> {
  const folder = new URL(given)
  const isFile = folder.pathname.endsWith('.json')
  folder.pathname = folder.pathname.replace(/\/index\.html$|\/?$/, '/')
  for (const url of isFile ? [given] : names.map(name => new URL(name, folder).href)) {
    const bytes = await download(url, job, maxBytes).catch(error => {
      if (error.code !== 'not_found') throw error
    })
    if (!bytes) continue
    const path = join(job.scratch, `${randomUUID()}.json`)
    await writeFile(path, bytes)
    return { origin: { type: 'url', url }, value: await read(path, url) }
  }
  return undefined
}

/** Errors name the catalogue, since a scratch copy's path tells a person nothing. */
async function read(path: string, label: string): Promise<JsonObject> {
  const value = await readJson(path).catch(cause => {
    const message = messageOf(cause).replace(path, () => label)
    throw new TaploopError('invalid_catalogue', message, { cause })
  })
  return value ?? {}
}
