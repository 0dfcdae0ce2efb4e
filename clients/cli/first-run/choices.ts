import { ProxyError, proxiedFetch } from 'taploop/kit'
import { clouds } from 'taploop/kit/models'
import type { ModelSettings } from 'taploop/plugins'
import { cloudProviders, withCloudVariables } from '../setup/clouds.ts'
import { type Environment, embedded, embeddedId, providers } from '../setup/models.ts'
import { demand, demandKey, type Prompter, pick } from './prompter.ts'

/** Who chooses, and the main model of their settings, which may lack only its key. */
export interface Offer {
  readonly prompter: Prompter
  readonly saved?: ModelSettings
  readonly env: Environment
}

const hosted = ['anthropic', 'openai', 'gemini', 'deepseek', 'glm', 'qwen', 'openrouter']
const servers = ['ollama', 'llama.cpp', 'vllm']
const named = (name: string) => [name, name] as const

/** The kinds of model, each with the questions that lead to its settings. */
export const choices: readonly (readonly [string, (offer: Offer) => Promise<ModelSettings>])[] = [
  ["A provider's model, with your API key", withKey],
  ['A server that you run, such as Ollama', onServer],
  [`The embedded model: no key or server, a download of ${embedded.size}`, inProcess],
  ['Your cloud account: Amazon Bedrock, Google Vertex AI or Azure', inCloud],
]

async function withKey({ prompter, saved, env }: Offer): Promise<ModelSettings> {
  const provider = await pick(prompter, 'Which provider?', hosted.map(named))
  const usual = providers.get(provider)
  if (provider === 'glm')
    prompter.say("A coding plan's address is https://api.z.ai/api/coding/paas/v4.")
  const inVariable = env[usual?.urlVariable ?? '']?.trim()
  const address = await demandAddress(
    prompter,
    inVariable && isAddress(inVariable) ? inVariable : usual?.baseUrl,
  )
  const model = await demand(
    prompter,
    'Model',
    saved?.provider === provider ? saved.model : usual?.model,
  )
  const baseUrl = address === usual?.baseUrl ? undefined : address
  return { provider, model, baseUrl, apiKey: await demandKey(prompter) }
}

async function onServer({ prompter, env }: Offer): Promise<ModelSettings> {
  const other = ['another, which speaks Chat Completions', 'openai-compatible'] as const
  const provider = await pick(prompter, 'Which server?', [...servers.map(named), other])
  const known = servers.includes(provider)
  const baseUrl = await demandAddress(
    prompter,
    known ? providers.get(provider)?.baseUrl : undefined,
  )
  // Without a key of its own, `openai-compatible` would be sent OPENAI_API_KEY once that is set.
  let apiKey = known ? undefined : 'none'
  let listing = await list(baseUrl, env)
  if (listing.status === 401 || listing.status === 403) {
    apiKey = await demandKey(prompter)
    listing = await list(baseUrl, env, apiKey)
  }
  if (listing.ids.length === 0) prompter.say('It lists no models, so type the name of one.')
  const model = await (listing.ids.length === 0
    ? demand(prompter, 'Model')
    : pick(prompter, 'Which model?', listing.ids.map(named)))
  return { provider, model, baseUrl, apiKey }
}

async function inCloud({ prompter, saved, env }: Offer): Promise<ModelSettings> {
  const offered = [...cloudProviders].map(([name, { title }]) => [title, `${name}`] as const)
  const provider = await pick(prompter, 'Which cloud?', offered)
  const { model: usualModel, signIn } = cloudProviders.get(provider) ?? {}
  const { takes = [], urlIn } = clouds.get(provider) ?? {}
  const usual = withCloudVariables(saved?.provider === provider ? saved : { provider }, env)
  const place: Partial<Record<'baseUrl' | 'region' | 'project', string>> = {}
  for (const key of takes)
    place[key] = await demand(prompter, key === 'region' ? 'Region' : 'Project', usual[key])
  if (!urlIn) place.baseUrl = await demandAddress(prompter, usual.baseUrl)
  const model = await demand(prompter, urlIn ? 'Model' : 'Deployment', usual.model ?? usualModel)
  const hasKey = await pick(prompter, 'With which credentials?', [
    [`This machine's, as from "${signIn}"`, false],
    ['A key or token that you type', true],
  ])
  if (!hasKey) return { provider, model, ...place }
  // A saved key is never sent to an address from the environment, so that is saved with it.
  return { provider, model, baseUrl: usual.baseUrl, ...place, apiKey: await demandKey(prompter) }
}

async function inProcess({ prompter }: Offer): Promise<ModelSettings> {
  const model = await demand(prompter, 'A .gguf file, or hf:OWNER/REPO/FILE.gguf', embedded.model)
  return { provider: embedded.provider, model: embeddedId(model) }
}

async function demandAddress(prompter: Prompter, usual?: string): Promise<string> {
  for (;;) {
    const address = await demand(prompter, 'Address', usual)
    if (isAddress(address)) return address
    prompter.say('Give a URL that starts with http:// or https://, with no user or password in it.')
  }
}

function isAddress(text: string): boolean {
  const url = URL.parse(text)
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password
}

/** The models of a server. A redirect is not followed, since nobody has confirmed its target. */
async function list(
  baseUrl: string,
  env: Environment,
  key?: string,
): Promise<{ status: number; ids: string[] }> {
  if (/[^ -~]/.test(key ?? ''))
    throw new Error('That key contains a character that API keys do not have. Paste it again.')
  const url = new URL(baseUrl)
  url.pathname = url.pathname.replace(/\/*$/, '/models')
  const response = await proxiedFetch(env)(url, {
    headers: key ? { authorization: `Bearer ${key}` } : {},
    signal: AbortSignal.timeout(10_000),
  }).catch(error => {
    if (error.cause instanceof ProxyError) throw error
    const reason = error.cause?.code ?? error.cause?.message ?? error.name
    throw new Error(`Nothing answers at ${url.origin} (${reason}). Is the server running?`)
  })
  const body = (await response.json().catch(() => undefined)) as { data?: unknown } | undefined
  const ids = Array.isArray(body?.data) ? body.data.map(model => model?.id) : []
  return { status: response.status, ids: ids.filter(id => typeof id === 'string' && id !== '') }
}
