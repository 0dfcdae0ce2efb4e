import { errorInfo, messageOf } from 'taploop'
import type { ModelSettings } from 'taploop/plugins'
import * as vscode from 'vscode'
import { callIfPresent } from '../../common/actions.ts'
import { builtInProviders, embedded, tryModel } from '../../common/setup/models.ts'
import { adaptersOf, askStore, type Host } from '../core/launch.ts'
import { addressOf, addressProblem, checkModels, keyName, withProxy } from '../core/models.ts'
import { withoutLinks } from '../core/prompts.ts'
import { modelsSetting, saveModels, withProgress } from './models.ts'
import type { Window } from './window.ts'

const { window } = vscode
const asking = { title: 'Add a model', ignoreFocusOut: true }

/** What has been typed so far. */
type Form = Record<'address' | 'model' | 'key', string>

interface Field extends Pick<vscode.InputBox, 'prompt'> {
  readonly name: keyof Form
  readonly placeholder?: string
  problemOf?(text: string): string | undefined
}

/** Asks for a model, checks it, makes it the main one, and switches the shown session to it. */
export async function addModel(secrets: vscode.SecretStorage, own: Window): Promise<void> {
  checkModels(modelsSetting())
  const model = await askUntilItWorks(secrets, own.host())
  if (!model) return
  const { apiKey, ...settings } = model
  if (apiKey) await secrets.store(keyName(model), apiKey)
  const others = checkModels(modelsSetting())
  const isSame = (other: ModelSettings) =>
    other.model === model.model && keyName(other) === keyName(model)
  await saveModels([
    { ...others.find(isSame), ...settings },
    ...others.filter(each => !isSame(each)),
  ])
  // A new key alone changes no setting.
  await own.updateModels()

  const session = own.sessions.current?.session
  const listed = session && (await callIfPresent(session, 'model.list'))
  if (!listed) return
  if (listed.some(({ name, model: id }) => name === 'main' && id === model.model))
    await session.call('model.set', { name: 'main' })
  else
    void window.showInformationMessage(
      `${withoutLinks(model.model)} is ready for new sessions. This one can load its adapter once its turn and tasks have ended.`,
    )
}

/** After a failed check it goes back to the likely cause, with all that was typed. */
async function askUntilItWorks(
  secrets: vscode.SecretStorage,
  host: Host,
): Promise<ModelSettings | undefined> {
  const provider = await pickProvider(host)
  if (!provider) return undefined
  const usual = provider === 'openai-compatible' ? '' : builtInProviders.get(provider)?.baseUrl
  const isEmbedded = provider === embedded.provider
  const form: Form = { address: usual ?? '', model: isEmbedded ? embedded.model : '', key: '' }
  let [step, failure]: [number, string?] = [0]
  for (;;) {
    const baseUrl = form.address !== usual && form.address
    const model: ModelSettings = { provider, model: form.model, ...(baseUrl && { baseUrl }) }
    const stored = await secrets.get(keyName(model))
    const fields = isEmbedded ? [fileField] : fieldsFor(model, Boolean(stored))
    const field = fields[step]
    if (field) {
      const move = await ask(field, form, { step: step + 1, totalSteps: fields.length }, failure)
      if (!move) return undefined
      step += move
      failure = undefined
      continue
    }
    try {
      const whole = { ...model, apiKey: form.key || stored }
      const adapters = await adaptersOf(host, whole)
      await withProgress(`Checking ${model.model} with a short request…`, signal =>
        tryModel(withProxy(whole, host.env), signal, adapters),
      )
      return whole
    } catch (error) {
      failure = withoutLinks(`Nothing was saved. ${messageOf(error)}`)
      const cause = causes[errorInfo(error).code]
      step = Math.max(
        0,
        fields.findIndex(({ name }) => name === cause),
      )
    }
  }
}

/** The field to correct, by an error's code. Default: the first. */
const causes: Readonly<Record<string, keyof Form>> = {
  auth_failed: 'key',
  model_not_found: 'model',
}

async function pickProvider(host: Host): Promise<string | undefined> {
  const items = askStore(host, async (_, { installedProviders }) => [
    ...[...builtInProviders].map(([label, { baseUrl }]) => ({
      label,
      description: label === 'openai-compatible' ? 'any server with Chat Completions' : baseUrl,
    })),
    ...installedProviders
      .filter(label => !builtInProviders.has(label) && label !== embedded.provider)
      .map(label => ({ label, description: 'an installed adapter' })),
    { label: embedded.provider, description: 'the embedded model, which needs no key or server' },
  ])
  return (await window.showQuickPick(items, { ...asking, placeHolder: 'Provider' }))?.label
}

const needsId = (text: string): string | undefined => (text ? undefined : 'Give a model.')

const fileField: Field = {
  name: 'model',
  prompt: `The full path of a .gguf file, or hf:OWNER/REPO/FILE.gguf to download one. The default has ${embedded.size}.`,
  problemOf: needsId,
}

function fieldsFor(model: ModelSettings, hasKey: boolean): Field[] {
  const isInstalled = !builtInProviders.has(model.provider)
  const receiver = URL.parse(addressOf(model))?.host ?? model.provider
  return [
    {
      name: 'address',
      prompt: 'Its address. Your key and your code are sent there.',
      placeholder: isInstalled ? "Leave empty for the adapter's own" : undefined,
      problemOf: text => (isInstalled && !text ? undefined : addressProblem(text)),
    },
    { name: 'model', prompt: "The model's id.", problemOf: needsId },
    {
      name: 'key',
      prompt: withoutLinks(`Your key for ${receiver}. It is kept in VS Code's secret storage.`),
      placeholder: hasKey ? 'Leave empty to keep the stored key' : 'Leave empty if it needs none',
    },
  ]
}

/** Has the person edit one field of the form. Gives 1 to go on, -1 to go back, and 0 to give up. */
function ask(
  { name, problemOf, ...words }: Field,
  form: Form,
  place: { readonly step: number; readonly totalSteps: number },
  validationMessage: string | undefined,
): Promise<number> {
  const box: vscode.InputBox = Object.assign(window.createInputBox(), asking, words, place, {
    value: form[name],
    password: name === 'key',
    buttons: place.step > 1 ? [vscode.QuickInputButtons.Back] : [],
    validationMessage,
  })
  return new Promise<number>(resolve => {
    box.onDidChangeValue(text => {
      if (text.trim() !== form[name]) box.validationMessage = undefined
      form[name] = text.trim()
    })
    box.onDidAccept(() => {
      box.validationMessage = problemOf?.(form[name])
      if (!box.validationMessage) resolve(1)
    })
    box.onDidTriggerButton(() => resolve(-1))
    box.onDidHide(() => resolve(0))
    box.show()
  }).finally(() => box.dispose())
}
