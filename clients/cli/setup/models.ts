import { resolve } from 'node:path'
import { type Effort, type ModelSettings, proxyFor } from 'taploop/plugins'
import type { Environment } from '../../common/setup/home.ts'
import { builtInProviders, embedded, type Provider } from '../../common/setup/models.ts'
import { anthropicHeaders, isLogin } from './anthropic-headers.ts'
import type { Flags } from './arguments.ts'
import { cloudProviders, impliedCloud, lackAtCloud, withCloudVariables } from './clouds.ts'

export type { Environment }
export { embedded }

type Settings = Partial<ModelSettings>

/** An embedded model as a person names it: a file at Hugging Face, or a path from this folder. */
export function embeddedId(name: string): string {
  return name.startsWith('hf:') ? name : resolve(name)
}

/** What the command knows of each built-in provider. */
export const providers = new Map<string | undefined, Provider>([
  ...builtInProviders,
  ...[...cloudProviders].map(([name, { model }]) => [name, { baseUrl: '', model }] as const),
  [embedded.provider, { baseUrl: '', model: embedded.model }],
])

/** What the command was not told about its model. */
export class ModelMissing extends Error {}

/** What to tell a person who has named no model. */
export const noModelAdvice =
  'No model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, ' +
  'name a local server with --base-url URL --model NAME, or use the embedded model with --local. ' +
  'To choose from a list, run taploop in a terminal with no flags.'

/** The options of `models`: the flags change `main`, and the environment fills in the rest. */
export function chooseModels(
  configured: Readonly<Record<string, unknown>>,
  flags: Flags,
  env: Environment,
): Record<string, Settings> {
  const main = chooseMain(configured.main as Settings | undefined, flags, env)
  const all = Object.entries({ ...configured, ...(main && { main }) }) as [string, Settings][]
  const keyless = namesOnlyUrl(configured.main as Settings | undefined, flags)
  return Object.fromEntries(
    all.map(([name, model]) => [name, withEnvironment(model, env, keyless && name === 'main')]),
  )
}

/** Such a server is taken to speak Chat Completions, and gets nobody's key. */
function namesOnlyUrl(saved: Settings | undefined, flags: Flags): boolean {
  const url = flags['base-url']
  return flags.provider === undefined && url !== undefined && url !== saved?.baseUrl
}

function chooseMain(saved: Settings | undefined, flags: Flags, env: Environment) {
  const provider = namesOnlyUrl(saved, flags)
    ? 'openai-compatible'
    : (flags.provider ?? saved?.provider ?? impliedCloud(env) ?? impliedProvider(env))
  // One of the plugins may be the model, or the adapter.
  if (provider === undefined && flags.plugin) return undefined
  if (provider === undefined) throw new ModelMissing(noModelAdvice)

  const kept = { ...(saved?.provider === provider && saved) }
  // A saved key or header belongs to the server that it was saved for.
  if (flags['base-url'] !== undefined && flags['base-url'] !== kept.baseUrl)
    Object.assign(kept, { baseUrl: flags['base-url'], apiKey: undefined, headers: undefined })
  const named =
    flags.model && provider === embedded.provider ? embeddedId(flags.model) : flags.model
  // And these belong to the model that they were saved for.
  if (named !== undefined && named !== kept.model)
    Object.assign(kept, { price: undefined, contextWindow: undefined, images: undefined })
  const model = named ?? kept.model ?? providers.get(provider)?.model
  if (model === undefined) throw new ModelMissing(`Name a model of ${provider} with --model NAME.`)
  const window = flags['context-window']
  return {
    ...kept,
    // A limit on cost needs the price sooner than the weights may load.
    ...(provider === embedded.provider && { price: kept.price ?? { input: 0, output: 0 } }),
    provider,
    model,
    effort: (flags.effort as Effort | undefined) ?? kept.effort,
    contextWindow: window === undefined ? kept.contextWindow : Number(window),
  } satisfies Settings
}

function impliedProvider(env: Environment): string | undefined {
  const has = (name: string): boolean => Boolean(env[name]?.trim())
  if (has('ANTHROPIC_API_KEY')) return 'anthropic'
  const host = URL.parse(env.OPENAI_BASE_URL ?? '')?.host ?? ''
  if (/^(\w+\.)?api\.openai\.com$/.test(host)) return 'openai'
  if (has('OPENAI_BASE_URL')) return 'openai-compatible'
  if (has('OPENAI_API_KEY')) return 'openai'
  // A gateway may take its key in a header of its own.
  const hasGateway = has('ANTHROPIC_BASE_URL') && has('ANTHROPIC_CUSTOM_HEADERS')
  return has('ANTHROPIC_AUTH_TOKEN') || hasGateway ? 'anthropic' : undefined
}

function withEnvironment(model: Settings, env: Environment, keyless: boolean): Settings {
  if (cloudProviders.has(model.provider)) {
    const filled = withCloudVariables(model, env)
    const lack = lackAtCloud(filled)
    if (lack) throw new ModelMissing(lack)
    return filled
  }
  const provider = providers.get(model.provider)
  const { keyVariable, urlVariable } = provider ?? {}
  const variable = (name = ''): string | undefined => env[name]?.trim() || undefined
  const isAnthropic = model.provider === 'anthropic'
  const hasLogin =
    Boolean(model.apiKey || URL.parse(model.baseUrl ?? '')?.username) ||
    Object.keys(model.headers ?? {}).some(isLogin)
  // A saved key is never sent to a URL from the environment, nor a second key beside it.
  const baseUrl = model.baseUrl ?? (hasLogin ? undefined : variable(urlVariable))
  // The token is a gateway's, which is not to get a key of Anthropic's that is set beside it.
  const token = isAnthropic ? variable('ANTHROPIC_AUTH_TOKEN') : undefined
  const apiKey = hasLogin || keyless ? model.apiKey : (token ?? variable(keyVariable))
  const url = baseUrl ?? provider?.baseUrl ?? ''
  const headers = isAnthropic ? anthropicHeaders(model.headers, url, hasLogin, env) : model.headers
  const hasKey = apiKey || hasLogin || Object.keys(headers ?? {}).some(isLogin)
  if (keyVariable && !hasKey && baseUrl === undefined)
    throw new ModelMissing(`${model.provider} needs a key. Set ${keyVariable}, or give --base-url.`)
  const proxy = model.proxy ?? (URL.canParse(url) ? proxyFor(url, env) : undefined)
  return { ...model, apiKey, baseUrl, proxy, ...(headers && { headers }) }
}
