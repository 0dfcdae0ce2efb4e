import { messageOf } from 'taploop'
import type { DefaultOptions, ModelSettings } from 'taploop/plugins'
import { tryModel } from '../../common/setup/models.ts'
import { readSettings } from '../../common/setup/settings.ts'
import { oneLine } from '../../common/wording/index.ts'
import { addOnsFor } from '../setup/load-plugins.ts'
import { chooseModels, type Environment } from '../setup/models.ts'
import { choices, type Offer } from './choices.ts'
import { atTerminal, Cancelled, demand, type Prompter, pick } from './prompter.ts'
import { recommendSandbox } from './sandbox.ts'
import { isSameModel, remember } from './settings.ts'

const timeoutMs = 180_000

/**
 * Has the person at the terminal choose a model, checks it and saves it. False if they gave up, or
 * if the main model is complete: it must not be replaced for what another model lacks.
 */
export async function firstRun(home: string, env: Environment): Promise<boolean> {
  const { main } = ((await readSettings(home)).models || {}) as { main?: ModelSettings }
  try {
    chooseModels({ main }, {}, env)
    return false
  } catch {
    if (!(await setUp(home, env, atTerminal))) return false
    await recommendSandbox(home, env, atTerminal)
    return true
  }
}

/** The dialogue of `firstRun`, with anybody. */
export async function setUp(home: string, env: Environment, prompter: Prompter): Promise<boolean> {
  const settings = await readSettings(home)
  if (settings.models === false)
    throw new Error(`The settings.json in ${home} has "models": false. Remove that to use a model.`)
  const saved = (settings.models as { main?: ModelSettings } | undefined)?.main
  const offer: Offer = { prompter, saved, env }
  prompter.say('Taploop needs a model. Ctrl-D leaves without one.')
  for (;;) {
    try {
      const choose = await pick(prompter, 'Which kind?', choices)
      const chosen = await choose(offer)
      prompter.say(`Checking ${oneLine(chosen.model)} with a short request…`)
      const kept = isSameModel(saved, chosen) ? saved : undefined
      const checked = async (model: ModelSettings): Promise<ModelSettings> => {
        const models = chooseModels({ main: { ...kept, ...model } }, {}, env)
        await check({ ...settings, home, models }, env)
        return model
      }
      const working = await checked(chosen).catch(async error => {
        if (!/anthropic-workspace-id is required/i.test(messageOf(error))) throw error
        const id = await demand(prompter, 'This key needs the id of a workspace (wrkspc_…)')
        return checked({ ...chosen, headers: { ...kept?.headers, 'anthropic-workspace-id': id } })
      })
      const path = await remember(home, working, saved)
      prompter.say(`It works. Saved in ${oneLine(path)}, which only you can read.`)
      return true
    } catch (error) {
      if (error instanceof Cancelled || (error as { exitCode?: number }).exitCode === 130)
        return false
      prompter.say(`That did not work, and nothing was saved. ${oneLine(messageOf(error))}`)
    }
  }
}

async function check(
  options: { readonly home: string; readonly models: Record<string, Partial<ModelSettings>> },
  env: Environment,
): Promise<void> {
  const main = options.models.main as ModelSettings
  const addOns = await addOnsFor(options as DefaultOptions, [], env)
  const timeout = AbortSignal.timeout(timeoutMs)
  await tryModel(main, timeout, addOns).catch(error => {
    throw timeout.aborted ? new Error('There was no answer in three minutes.') : error
  })
}
