import { createEngine, type Plugin, TaploopError } from 'taploop'
import {
  anthropic,
  type ModelOptions,
  models,
  namedProviders,
  openai,
  openaiCompatible,
} from 'taploop/plugins'

/** What a client knows of a provider. */
export interface Provider {
  readonly baseUrl: string
  /** Absent for a server that needs no key. */
  readonly keyVariable?: string
  readonly urlVariable?: string
  /** The model to use at its own URL if none is named. */
  readonly model?: string
}

const atOpenai = {
  baseUrl: 'https://api.openai.com/v1',
  keyVariable: 'OPENAI_API_KEY',
  urlVariable: 'OPENAI_BASE_URL',
}

const atAnthropic = {
  baseUrl: 'https://api.anthropic.com',
  keyVariable: 'ANTHROPIC_API_KEY',
  urlVariable: 'ANTHROPIC_BASE_URL',
}

/** The providers that need no installed adapter. */
export const builtInProviders: ReadonlyMap<string, Provider> = new Map([
  ['anthropic', { ...atAnthropic, model: 'claude-sonnet-5-6' }],
  ['openai', { ...atOpenai, model: 'gpt-6.2-sol' }],
  ...Object.entries<Provider>(namedProviders),
  ['openai-compatible', atOpenai],
])

/** The embedded model's provider, and its default model. */
export const embedded = {
  provider: 'model-local',
  model: 'hf:unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf',
  size: '2.7 GB',
}

/** Makes one short request, with no tools and nothing of the person's in it. Throws if it fails. */
export async function tryModel(
  model: ModelOptions,
  signal: AbortSignal,
  addOns: readonly Plugin[] = [],
): Promise<void> {
  const main = { ...model, maxOutputTokens: 16 }
  const builtIn = [anthropic(), openai(), openaiCompatible()]
  const isGiven = ({ name }: Plugin): boolean => addOns.some(addOn => addOn.name === name)
  const adapters = [...builtIn.filter(each => !isGiven(each)), ...addOns]
  const engine = await createEngine({ plugins: [models({ main }), ...adapters] })
  signal.addEventListener('abort', () => void engine.close())
  const { status, error } = await engine
    .openSession()
    .then(session => session.send('Say OK.'))
    .finally(() => engine.close())
  // A model that thinks first reaches the limit on output, which proves as much as an answer.
  if (status !== 'done' && status !== 'limit')
    throw new TaploopError(error?.code ?? status, error?.message ?? `The check was ${status}.`)
}
