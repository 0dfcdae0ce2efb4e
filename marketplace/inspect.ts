import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { type JsonObject, messageOf, TaploopError } from 'taploop'
import type { PackageContents as Contents } from 'taploop/kit'
import { type BundleSurvey, surveyBundle } from 'taploop/plugins'
import { readJson } from './json.ts'
import type { Kind } from './types.ts'

export type { Contents }

interface Manifest {
  readonly name?: string
  readonly version?: string
  readonly description?: string
  readonly keywords?: readonly string[]
  readonly dependencies?: Readonly<Record<string, string>>
  readonly optionalDependencies?: Readonly<Record<string, string>>
  readonly peerDependencies?: Readonly<Record<string, string>>
  readonly taploop?: { readonly replaces?: string | readonly string[] }
}

const index = /^index\.[cm]?[jt]s$/
/** A variable that the user's environment fills, and not the bundle. */
const usersVariable =
  /(?<=\$\{)(?!CLAUDE_(?:PLUGIN_ROOT|PLUGIN_DATA|PROJECT_DIR)\b|user_config\.)\w+/g
const text = { type: 'string' }
const about = { name: text, version: text, description: text, keywords: { items: text } }
const ranges = { type: 'object', additionalProperties: text }
const bundleSchema = { type: 'object', properties: about }
const packageSchema = {
  type: 'object',
  properties: {
    ...about,
    ...{ dependencies: ranges, optionalDependencies: ranges, peerDependencies: ranges },
    taploop: {
      type: 'object',
      properties: { replaces: { type: ['string', 'array'], items: text } },
    },
  },
}

/** Reads a package's folder. */
export async function inspect(folder: string): Promise<Contents> {
  const npm = await readJson<Manifest>(join(folder, 'package.json'), packageSchema)
  const own = await readJson<Manifest>(join(folder, '.claude-plugin/plugin.json'), bundleSchema)
  const bundle = await surveyBundle(folder).catch(cause => {
    throw new TaploopError('invalid_package', `The bundle cannot be read: ${messageOf(cause)}`)
  })
  const parts = partsOf(bundle)
  const kind = bundle ? kindOf(parts) : 'plugin'
  const skill = kind === 'skill' ? bundle?.skills[0] : undefined
  const { name, version, description = '', keywords = [] } = { ...skill, ...npm, ...own }
  const { taploop, ...dependencies } = {
    ...npm?.peerDependencies,
    ...npm?.optionalDependencies,
    ...npm?.dependencies,
  }
  return {
    ...{ name: npm?.name?.startsWith('@') ? npm.name : name, version, description, kind },
    keywords: [keywords].flat(),
    code: !bundle,
    hasEntry: Boolean(npm) || (await readdir(folder)).some(each => index.test(each)),
    taploop: npm?.peerDependencies?.taploop,
    replaces: bundle ? [] : [npm?.taploop?.replaces ?? []].flat(),
    dependencies,
    ...parts,
  }
}

type Parts = Omit<Contents, keyof Manifest | 'kind' | 'code' | 'hasEntry' | 'replaces'>

function partsOf(bundle: Partial<BundleSurvey> = {}): Parts {
  const { skills = [], commands = [], agents = [], hooks = [], servers = [] } = bundle
  const { languageServers = [] } = bundle
  const prompts = [...skills, ...commands]
  const names = (files: readonly { name: string }[]): string[] => files.map(({ name }) => name)
  return {
    skills: names(skills),
    commands: names(commands),
    agents: names(agents),
    hooks: hooks.map(({ event, handler }) => ({
      event,
      runs: commandOf(handler) ?? JSON.stringify(handler),
    })),
    servers: [...servers, ...languageServers].map(({ name, entry }, at) => ({
      name,
      ...(at >= servers.length && { isLanguageServer: true }),
      runs: [commandOf(entry), entry.headersHelper].filter(Boolean).join('; ') || undefined,
      url: [entry.url, entry.serverUrl, entry.httpUrl].find(url => typeof url === 'string'),
      variables: [...new Set(JSON.stringify(entry).match(usersVariable))],
    })),
    allowed: [...new Set(prompts.flatMap(({ allowed }) => allowed))],
    shell: names(prompts.filter(({ shell }) => shell)),
    ...(bundle.programs?.length && { programs: bundle.programs }),
    problems: bundle.skipped ?? [],
    unused: bundle.unused ?? [],
  }
}

function kindOf({ skills, commands, agents, hooks, servers }: Parts): Kind {
  if (commands.length + agents.length + hooks.length > 0) return 'bundle'
  if (servers.some(({ isLanguageServer }) => isLanguageServer)) return 'bundle'
  if (servers.length === 0) return skills.length === 1 ? 'skill' : 'bundle'
  return skills.length === 0 ? 'mcp' : 'bundle'
}

/** Variables can make a harmless program run code, as `NODE_OPTIONS` does, so they are shown. */
function commandOf({ command, args = [], env = {} }: JsonObject): string | undefined {
  if (command === undefined) return undefined
  const variables = Object.entries(env ?? {}).map(([name, value]) => `${name}=${value}`)
  return [...variables, command, ...[args].flat()].join(' ')
}
