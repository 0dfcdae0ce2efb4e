import { TaploopError } from 'taploop'
import { type ModelOptions, type ModelSettings, proxyFor } from 'taploop/plugins'
import type { Environment } from '../../common/setup/home.ts'
import { builtInProviders } from '../../common/setup/models.ts'

export type { Environment }

/** Gives the key that is stored under a name. */
export type Keys = (name: string) => PromiseLike<string | undefined>

/** No field that can hold a secret is among them. */
const fields = ['provider', 'model', 'baseUrl', 'contextWindow', 'maxOutputTokens', 'effort']

/** Empty if only its adapter knows. */
export const addressOf = ({ provider, baseUrl }: ModelOptions): string =>
  baseUrl ?? builtInProviders.get(provider)?.baseUrl ?? ''

/**
 * A key is stored under its address, so that no change of a setting can send it elsewhere. An
 * installed adapter may know its address itself.
 */
export const keyName = (model: ModelOptions): string =>
  `key/1/${addressOf(model) || `provider:${model.provider}`}`

/** What is wrong with an address, if anything. */
export function addressProblem(address: string): string | undefined {
  const url = URL.parse(address)
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search)
    return undefined
  return 'Give a URL that starts with http:// or https://, with no user, password or query in it.'
}

/** The setting `taploop.models`, checked. */
export function checkModels(setting: unknown = []): ModelSettings[] {
  const refuse = (problem: string): never => {
    throw new TaploopError('invalid_settings', `In the setting taploop.models: ${problem}`)
  }
  if (!Array.isArray(setting)) return refuse('It must be a list.')
  for (const entry of setting) {
    if (typeof entry?.provider !== 'string' || typeof entry.model !== 'string')
      refuse('Each entry needs a "provider" and a "model".')
    const stray = Object.keys(entry).find(field => !fields.includes(field))
    if (stray) refuse(`Remove "${stray}". To store a key, run "Taploop: Add a Model".`)
    const problem = entry.baseUrl !== undefined && addressProblem(String(entry.baseUrl))
    if (problem) refuse(problem)
  }
  return setting
}

/**
 * The options of `models`: the editor's models, of which the first is `main`, and then those of
 * `settings.json`. `skipped` says why one cannot be used. No other stands in for a skipped `main`.
 */
export async function gatherModels(
  own: readonly ModelOptions[],
  shared: Readonly<Record<string, ModelOptions | undefined>>,
  keys: Keys,
  env: Environment,
  adapterProblem: (model: ModelOptions) => Promise<string | undefined>,
): Promise<{ usable: Record<string, ModelOptions>; skipped: Map<string, string> }> {
  const named = new Map<string, ModelOptions>()
  // Models are added in front. The older of two with one id keeps its name, which a session may be on.
  const nameOf = (model: ModelOptions, index: number): string =>
    own.findLastIndex(other => other.model === model.model) === index
      ? model.model
      : `${model.model} at ${addressOf(model) || model.provider}`
  const wishes = [
    ...own.map((model, index) => [index === 0 ? 'main' : nameOf(model, index), model] as const),
    ...Object.entries(shared),
  ]
  for (const [wish, model] of wishes) {
    if (!model) continue
    const free = [wish, model.model, `${model.model}-${named.size}`].find(name => !named.has(name))
    named.set(free as string, model)
  }
  const usable: [string, ModelOptions][] = []
  const skipped = new Map<string, string>()
  for (const [name, model] of named) {
    const provider = builtInProviders.get(model.provider)
    const hasLogin = model.apiKey || model.headers || URL.parse(addressOf(model))?.username
    const apiKey = hasLogin ? model.apiKey : await keys(keyName(model))
    const problem = !provider && (await adapterProblem(model))
    if (problem) skipped.set(name, problem)
    else if (provider?.keyVariable && !model.baseUrl && !hasLogin && !apiKey)
      skipped.set(name, `${model.model} needs a key for ${model.provider}.`)
    else usable.push([name, withProxy({ ...model, apiKey }, env)])
  }
  return { usable: Object.fromEntries(usable), skipped }
}

/** The model, with the proxy that the variables name for its address. */
export function withProxy(model: ModelOptions, env: Environment): ModelOptions {
  const url = addressOf(model)
  return { ...model, proxy: model.proxy ?? (URL.canParse(url) ? proxyFor(url, env) : undefined) }
}
