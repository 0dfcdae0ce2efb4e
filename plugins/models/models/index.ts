import type { ActiveAgent, Plugin, TurnResult } from 'taploop'
import {
  type Adapter,
  adapterService,
  Commands,
  type Configurable,
  declarePlugin,
  head,
  LiveOptions,
  type ModelHandler,
  type ModelOptions,
  Models,
  misconfigured,
} from 'taploop/kit'
import { namedProviders } from 'taploop/kit/models'
import { modelActions, modelCommand } from './controls.ts'
import { ModelRegistry } from './registry.ts'
import { withResponsesFallback } from './responses-fallback.ts'
import { lastChoice, Selection, selections } from './selection.ts'
import { send, windowOf } from './sender.ts'
import { infoOf, optionsProblem, schema, settled } from './settings.ts'

/** Options of `models`: each model under the name that a request asks for it by. */
export interface ModelsOptions {
  /** The model that a session starts on. */
  readonly main?: ModelOptions
  /** A cheaper model for small jobs, such as summaries. Default: the session's current model. */
  readonly quick?: ModelOptions
  readonly [name: string]: ModelOptions | undefined
}

/** Sends each model request to the model that it names, or else to the session's current one. */
export const models: Configurable<ModelsOptions> = Object.assign(
  (options: ModelsOptions = {}): Plugin => {
    const problem = optionsProblem(options)
    if (problem) return misconfigured('models', `The options of "models" are wrong: ${problem}.`)
    return routing(settled(options))
  },
  { pluginName: 'models', schema },
)

/** Those that new options can turn to in a running engine, beside the ones that it started with. */
const builtIn = ['anthropic', 'openai', 'openai-compatible', ...Object.keys(namedProviders)]

const providersOf = (configured: ReadonlyMap<string, ModelOptions>): string[] =>
  [...configured.values()].map(({ provider }) => provider)

function routing(configured: ReadonlyMap<string, ModelOptions>): Plugin {
  const reachable = [...providersOf(configured), ...builtIn]
  return declarePlugin({
    name: 'models',
    provides: [Models],
    needs: providersOf(configured).map(adapterService),
    uses: [Commands, LiveOptions, ...reachable.map(adapterService)],
    state: [lastChoice],
    actions: modelActions,
    setup({ optional }) {
      const adapterOf = (provider: string): Adapter | undefined =>
        reachable.includes(provider) ? optional(adapterService(provider)) : undefined
      const registry = new ModelRegistry(configured, provider => {
        const adapter = adapterOf(provider) as Adapter
        if (provider !== 'openai-compatible') return adapter
        return withResponsesFallback(adapter, adapterOf('openai'))
      })
      optional(LiveOptions)?.follow<ModelsOptions>('models', options => {
        const next = settled(options)
        registry.replace(new Map([...next].filter(([, { provider }]) => adapterOf(provider))))
        return providersOf(next).every(adapterOf)
      })
      return { registry, command: modelCommand(registry) }
    },
    apply({ hooks, agent, provide, optional }, { registry, command }) {
      const selection = selections.set(agent, new Selection(registry, agent))
      provide(Models, {
        get names() {
          return registry.names
        },
        get: name => infoOf(selection.find(name)),
        contextWindow: (name, signal) => windowOf(selection.find(name), signal, agent),
        async price(name, signal) {
          const profile = selection.find(name)?.profile
          await profile?.discover('price', signal)
          return profile?.facts.price
        },
      })
      if (registry.names.length === 0) return

      optional(Commands)?.register(command)
      // A client learns at once if the stored choice is no longer configured.
      hooks.open.tap({ name: 'choice', stage: 'recover' }, () => void selection.find())
      // Inside `provide`, so that a plugin which answers requests itself comes first.
      hooks.model.tap({ name: 'route', stage: 'last' }, route)
      hooks.turn.tap({ name: 'explain', stage: 'last' }, explainRefusal)
    },
  })
}

/** The kernel says only that the model declined. */
function explainRefusal(next: () => Promise<TurnResult>, agent: ActiveAgent): typeof next {
  return async () => {
    const result = await next()
    const { error } = result
    if (error?.code !== 'model_refused') return result
    const { explanation } = agent.messages.findLast(last => last.role === 'assistant') ?? {}
    if (!explanation) return result
    const words = head(explanation.replace(/[\s\p{Cc}]+/gu, ' ').trim(), 600)
    return {
      ...result,
      error: { ...error, message: `${error.message} Its provider says: ${words}` },
    }
  }
}

function route(_next: ModelHandler, asker: ActiveAgent): ModelHandler {
  return async request =>
    send(request, selections.of(asker).demand(request.model, request.effort), asker)
}
