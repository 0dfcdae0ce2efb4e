import type {
  ResumeSessionResponse,
  SessionConfigOption,
  SessionConfigSelectOption,
} from '@agentclientprotocol/sdk'
import type { Session } from 'taploop'
import type { CurrentModel, Effort, Mode } from 'taploop/plugins'
import { unlessAbsent } from '../../common/actions.ts'
import { modes } from '../../common/wording/index.ts'
import { invalid } from './errors.ts'

const efforts: readonly Effort[] = ['none', 'low', 'medium', 'high', 'xhigh', 'max']

type Choice = Extract<SessionConfigOption, { type: 'select' }> & {
  readonly options: SessionConfigSelectOption[]
}

/** An action's answer, or `undefined` if the session lacks the plugin. */
export async function reading<Value>(session: Session, action: string): Promise<Value | undefined> {
  return ((await unlessAbsent(session.call(action))) ?? undefined) as Value | undefined
}

/** `undefined` if the gate has no modes. */
export async function modeOf(session: Session): Promise<Mode | undefined> {
  return (await reading<{ mode: Mode }>(session, 'mode.get'))?.mode
}

/** What the person can choose. The mode is there twice, since older editors know only `modes`. */
export async function settingsOf(session: Session): Promise<ResumeSessionResponse> {
  const configOptions = await choicesOf(session)
  const mode = configOptions.find(({ id }) => id === 'mode')
  if (!mode) return { configOptions }
  const availableModes = modeOptions().map(({ value, ...words }) => ({ id: value, ...words }))
  return { configOptions, modes: { currentModeId: mode.currentValue, availableModes } }
}

/** Sets one of the options that `settingsOf` gives to one of its values. */
export async function changeSetting(
  session: Session,
  id: string,
  value: string | boolean,
): Promise<void> {
  const choice = (await choicesOf(session)).find(each => each.id === id)
  if (!choice) throw invalid(`This session has no option "${id}".`)
  const values = choice.options.map((option: SessionConfigSelectOption) => option.value)
  if (!values.includes(value as string))
    throw invalid(`The ${id} cannot be "${value}". Use one of: ${values.join(', ')}.`)
  if (id === 'mode') await session.call('mode.set', { mode: value })
  else if (id === 'model') await session.call('model.set', { name: value })
  else await session.call('model.set', { effort: value === 'default' ? null : value })
}

function modeOptions(): SessionConfigSelectOption[] {
  return Object.entries(modes).map(([value, { label, detail }]) => ({
    value,
    name: label,
    description: detail,
  }))
}

async function choicesOf(session: Session): Promise<Choice[]> {
  const mode = await modeOf(session)
  const current = await reading<CurrentModel>(session, 'model.get')
  const configured = (await reading<CurrentModel[]>(session, 'model.list')) ?? []
  const choices: Choice[] = []
  const add = (
    [id, name, category]: readonly [string, string, string],
    currentValue: string,
    options: SessionConfigSelectOption[],
  ): void => void choices.push({ type: 'select', id, name, category, currentValue, options })

  if (mode) add(['mode', 'Mode', 'mode'], mode, modeOptions())
  if (!current) return choices
  const models = configured
    .map(model => (model.name === current.name ? current : model))
    .map(({ name, provider, model }) => ({
      value: name,
      name: model,
      description: `"${name}", at ${provider}`,
    }))
  add(['model', 'Model', 'model'], current.name, models)
  const levels = ['default', ...efforts].map(value => ({ value, name: value }))
  add(['effort', 'Effort', 'thought_level'], current.effort ?? 'default', levels)
  return choices
}
