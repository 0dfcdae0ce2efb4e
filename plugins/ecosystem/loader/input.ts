import { abortable, type Hooks } from 'taploop'

/** What brings a session's plugins up to date. */
interface Updater {
  isCurrent(): boolean
  update(): Promise<void>
}

/** Has each input wait for the changes on disk: a plugin that redacts must not miss this one. */
export function updateOnInput(hooks: Hooks, updater: Updater): void {
  let last: Promise<void> | undefined
  hooks.beforeInput.tap('update', ({ signal }) => {
    if (!last && updater.isCurrent()) return undefined
    const next = (): Promise<void> => abortable(updater.update(), signal)
    // One after the other, so that no input overtakes one that waits.
    const own: Promise<void> = (last?.then(next, next) ?? next()).finally(() => {
      if (last === own) last = undefined
    })
    last = own
    return own
  })
}
