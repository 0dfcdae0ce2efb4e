import type { Progress } from 'taploop/marketplace'
import type { ModelSettings } from 'taploop/plugins'
import * as vscode from 'vscode'
import { callIfPresent } from '../../common/actions.ts'
import type { WatchFetching } from '../../common/setup/local.ts'
import { checkModels, keyName } from '../core/models.ts'
import { withoutLinks } from '../core/prompts.ts'
import type { Sessions } from '../core/sessions.ts'

const { window } = vscode
const configuration = () => vscode.workspace.getConfiguration('taploop')

/** The user's own value, whatever a workspace says. */
export const modelsSetting = (): unknown => configuration().inspect('models')?.globalValue

export const saveModels = (all: readonly ModelSettings[]) =>
  configuration().update('models', all, vscode.ConfigurationTarget.Global)

/** Runs slow work under a notification, whose Cancel aborts it. */
export async function withProgress<Value>(
  title: string,
  work: (signal: AbortSignal, tell: (message: string) => void) => Promise<Value>,
): Promise<Value> {
  const stop = new AbortController()
  const location = vscode.ProgressLocation.Notification
  const options = { location, title: withoutLinks(title), cancellable: true }
  return window.withProgress(options, (progress, cancel) => {
    cancel.onCancellationRequested(() => stop.abort(new Error('You cancelled it.')))
    const tell = (text: string): void => progress.report({ message: withoutLinks(text) })
    return work(stop.signal, tell).catch(error => Promise.reject(stop.signal.reason ?? error))
  })
}

/** The embedded model's downloads. Mostly there is none, so the notification waits for news. */
export const watchFetching: WatchFetching = work => {
  const stop = new AbortController()
  let tell: ((text: string) => void) | undefined
  let [heading, shown] = ['', '']
  function show(text: string): void {
    if (!tell)
      withProgress('Taploop', (signal, given) => {
        signal.addEventListener('abort', () => stop.abort(signal.reason))
        tell = given
        return done
      }).catch(() => {})
    if (text !== shown) tell?.(text)
    shown = text
  }
  function announce(text: string): void {
    heading = text
    show(text)
  }
  function onProgress({ message, bytes = 0, totalBytes }: Progress): void {
    show(totalBytes ? `${Math.floor((100 * bytes) / totalBytes)}% ${heading}` : heading || message)
  }
  const done = Promise.resolve({ signal: stop.signal, announce, onProgress }).then(work)
  return done
}

/** Takes a model out of the setting, and forgets its key unless another model has the same address. */
export async function removeModel(secrets: vscode.SecretStorage): Promise<void> {
  const all = checkModels(modelsSetting())
  const items = all.map(model => {
    return { label: model.model, description: model.baseUrl ?? model.provider, model }
  })
  const chosen = (await window.showQuickPick(items, { title: 'Remove a model' }))?.model
  if (!chosen) return
  const rest = all.filter(model => model !== chosen)
  if (!rest.some(model => keyName(model) === keyName(chosen))) await secrets.delete(keyName(chosen))
  await saveModels(rest)
}

/** Switches the shown session's model, from its next request on. */
export async function switchModel({ current }: Sessions): Promise<void> {
  const models = (current && (await callIfPresent(current.session, 'model.list'))) ?? []
  const now = current && (await callIfPresent(current.session, 'model.get'))
  const icon = (name: string) => new vscode.ThemeIcon(name)
  const items = [
    ...models.map(({ name, model, provider }) => {
      const isCurrent = name === now?.name && model === now.model
      const description = isCurrent ? `${provider} · current` : provider
      return { label: model, description, iconPath: icon(isCurrent ? 'check' : 'blank'), name }
    }),
    { label: 'Add a model…', iconPath: icon('add'), name: undefined },
  ]
  const chosen = await window.showQuickPick(items, { title: 'Switch model' })
  if (chosen?.name) await current?.session.call('model.set', { name: chosen.name })
  else if (chosen) await vscode.commands.executeCommand('taploop.addModel')
}
