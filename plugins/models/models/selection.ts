import { type Agent, type Entries, TaploopError } from 'taploop'
import type { CurrentModel, Effort, ModelChange, ModelChoice } from 'taploop/kit'
import { defineSessionValue, defineState } from 'taploop/kit'
import type { Model, ModelRegistry } from './registry.ts'

/** Ids hold all sorts of signs, but none is a URL, or a step up in a URL's path. */
const modelId = /^(?!.*:\/\/)(?!\.+$)[!-~]{1,200}$/

/** The last choice in the log, with the provider that it was made at. */
export const lastChoice = defineState<Entries['model.chosen'] | undefined>({
  scope: 'session',
  initial: undefined,
  reduce: {
    'model.chosen': (_, entry) => entry,
  },
})

export const selections = defineSessionValue<Selection>()

/** The model that one session is on. */
export class Selection {
  readonly #registry: ModelRegistry
  readonly #agent: Agent
  /** A choice that is no longer configured, and has been reported. */
  #unavailable: ModelChoice | undefined

  constructor(registry: ModelRegistry, agent: Agent) {
    this.#registry = registry
    this.#agent = agent
  }

  /** The model that a request with this `model` goes to. */
  find(name?: string): Model | undefined {
    if (name === undefined) return this.#registry.find(this.#choice())
    return this.#registry.find({ name }) ?? (name === 'quick' ? this.find() : undefined)
  }

  /** Like `find`, but throws `unknown_model`. */
  demand(name?: string, effort?: Effort): Model {
    const found = this.find(name) ?? this.#refuse(name ?? this.#choice().name)
    const { model } = found.settings
    return (effort && this.#registry.find({ name: found.name, model, effort })) ?? found
  }

  get current(): CurrentModel | undefined {
    const model = this.find()
    return model && summaryOf(model)
  }

  get configured(): CurrentModel[] {
    return this.#registry.names.map(name => summaryOf(this.demand(name)))
  }

  /** A `name` starts from that model's own settings; without one, the change is to the current. */
  async change({ name, model, effort }: ModelChange): Promise<CurrentModel> {
    if (model !== undefined && (!modelId.test(model) || this.#registry.hasKeyIn(model)))
      throw new TaploopError(
        'invalid_arguments',
        'That is not a model id. Give one that the provider lists, not a URL or a key.',
      )
    const from = name === undefined ? this.#choice() : { name }
    const choice = {
      name: from.name,
      model: model ?? from.model,
      effort: effort === null ? undefined : (effort ?? from.effort),
    }
    const chosen = summaryOf(this.#registry.find(choice) ?? this.#refuse(choice.name))
    // An entry that a store fails to take is offered again, so the choice stands either way.
    const stored = this.#agent.append({
      type: 'model.chosen',
      ...choice,
      provider: chosen.provider,
    })
    this.#agent.emit({ type: 'model.changed', ...chosen })
    await stored
    return chosen
  }

  /** What was chosen, if it still means what it meant. Otherwise it says so once, and gives `main`. */
  #choice(): ModelChoice {
    const chosen = lastChoice.of(this.#agent)
    if (!chosen || chosen === this.#unavailable) return { name: 'main' }
    const { name, provider, model } = chosen
    const found = this.#registry.find({ name })
    if (found && (model === undefined || found.settings.provider === provider)) return chosen
    // A model that was named by its id may have become `main`.
    const main = this.#registry.find({ name: 'main' })?.settings
    if (!found && main?.model === name && main.provider === provider)
      return { name: 'main', model, effort: chosen.effort }
    this.#unavailable = chosen
    this.#agent.emit({
      type: 'diagnostic',
      level: 'warning',
      code: 'model_unavailable',
      message: `This session was on "${model ?? name}" at ${provider}, which is no longer configured. It goes on with "main".`,
    })
    return { name: 'main' }
  }

  #refuse(name: string): never {
    throw new TaploopError(
      'unknown_model',
      `No model is configured as "${name}". Add it to "models", which has: ${this.#registry.names.join(', ') || 'none'}.`,
    )
  }
}

function summaryOf({ name, settings: { provider, model, effort } }: Model): CurrentModel {
  return { name, provider, model, ...(effort && { effort }) }
}
