import { join, posix } from 'node:path'
import { type JsonObject, TaploopError } from 'taploop'
import { schemaProblem } from 'taploop/plugins'
import { readJson } from '../json.ts'
import { checkName } from '../names.ts'
import type { Catalogue, Kind, Listing, Release } from '../types.ts'
import { attempt, listed, maxEntries, validated } from './listed.ts'
import { inside, type Origin, sourceAt } from './origin.ts'
import { remoteRelease } from './remote-source.ts'

interface MarketplaceFile {
  readonly name: string
  readonly plugins: readonly unknown[]
  readonly metadata?: { readonly pluginRoot?: string }
  readonly renames?: Readonly<Record<string, unknown>>
}

interface Entry {
  readonly name: string
  readonly source: string | JsonObject
  readonly strict?: boolean
  readonly description?: string
  readonly version?: string
  readonly category?: string
  readonly keywords?: readonly string[]
  readonly tags?: readonly string[]
  readonly skills?: string | readonly string[]
}

/** Where such a catalogue is looked for, in order. */
export const marketplaceFiles = ['.claude-plugin/marketplace.json', 'marketplace.json']

const manifestFile = '.claude-plugin/plugin.json'
const parts = ['skills', 'commands', 'agents', 'hooks', 'mcpServers', 'lspServers', 'outputStyles']
const manifestKeys = ['name', 'version', 'description', 'keywords', ...parts]

const text = { type: 'string' }
const texts = { type: 'array', items: text }
const fileSchema = {
  required: ['name', 'plugins'],
  properties: {
    name: text,
    plugins: { type: 'array', maxItems: maxEntries },
    metadata: { type: 'object', properties: { pluginRoot: text } },
    renames: { type: 'object' },
  },
}
const entrySchema = {
  type: 'object',
  required: ['name', 'source'],
  properties: {
    ...{ name: text, description: text, version: text, category: text },
    ...{ keywords: texts, tags: texts, skills: { ...texts, type: ['string', 'array'] } },
    source: { type: ['string', 'object'], minLength: 1 },
    strict: { type: 'boolean' },
  },
}

/** What a `marketplace.json` offers. */
export async function marketplaceCatalogue(
  value: JsonObject,
  origin: Origin,
  where: string,
): Promise<Catalogue> {
  const problem = schemaProblem(fileSchema, value)
  if (problem)
    throw new TaploopError('invalid_catalogue', `The catalogue at ${where} is wrong: ${problem}.`)
  const { name, plugins, metadata, renames = {} } = value as unknown as MarketplaceFile
  const entries = []
  for (const [index, entry] of plugins.entries()) {
    const called = Object(entry).name
    const label = typeof called === 'string' ? called : `Entry ${index + 1}`
    const read = () => listingOf(validated(entrySchema, entry), origin, metadata?.pluginRoot)
    entries.push(await attempt(label, read))
  }
  const catalogue = listed(name, entries)
  return {
    ...catalogue,
    async find(wanted) {
      const renamed = renames[wanted]
      const found = await catalogue.find(wanted)
      return found ?? (typeof renamed === 'string' ? catalogue.find(renamed) : undefined)
    },
  }
}

async function listingOf(given: Entry, origin: Origin, pluginRoot = '.'): Promise<Listing> {
  checkName(given.name)
  const entry = narrowed(given)
  const { name, source, description = '', keywords = [], tags = [], category = [] } = entry
  const found =
    typeof source === 'string'
      ? await localRelease(/^[./]/.test(source) ? source : `${pluginRoot}/${source}`, origin)
      : remoteRelease(source, origin)
  const version = found.version ?? entry.version
  // A manifest makes a folder a bundle, so none is given to what may be a plugin with code.
  const defines = entry.strict === false || partsOf(entry).length > 0
  const manifest = Object.entries(entry).filter(([key]) => manifestKeys.includes(key))
  const release = {
    ...found,
    ...(version && { version }),
    ...(defines && { files: { [manifestFile]: Object.fromEntries(manifest) } }),
  }
  const words = [...new Set([keywords, tags, category].flat())]
  return { name, kind: kindOf(entry), description, keywords: words, releases: [release] }
}

async function localRelease(path: string, origin: Origin): Promise<Release> {
  if (origin.type === 'url')
    throw new Error('Its source is a relative path. Add the marketplace by its git URL or folder.')
  const folder = await inside(origin, path)
  const { version } = (await readJson(join(folder, manifestFile))) ?? {}
  return { source: sourceAt(origin, folder), ...(typeof version === 'string' && { version }) }
}

/**
 * Entries that share the catalogue's root each pick some of its skills. A bundle takes all of its
 * `skills/` folder, so that folder becomes the source, in which only the listed ones count.
 */
function narrowed(entry: Entry): Entry {
  const { source, strict, skills = [] } = entry
  const paths = [skills].flat().map(path => posix.normalize(path))
  const picks = strict === false && partsOf(entry).join() === 'skills'
  if (!picks || typeof source !== 'string' || !/^\.\/?$/.test(source)) return entry
  if (!paths.every(path => /^skills\/./.test(path))) return entry
  return { ...entry, source: './skills', skills: paths.map(path => path.replace('skills', '.')) }
}

function partsOf(entry: Entry): string[] {
  return parts.filter(key => key in entry)
}

function kindOf(entry: Entry): Kind {
  const only = entry.strict === false ? partsOf(entry).join() : ''
  if (only === 'mcpServers') return 'mcp'
  return only === 'skills' && [entry.skills].flat().length === 1 ? 'skill' : 'bundle'
}
