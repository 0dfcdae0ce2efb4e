import { resolve } from 'node:path'
import type { JsonObject, Session } from 'taploop'
import { unlessAbsent } from '../../common/actions.ts'
import type { Flags } from './arguments.ts'
import { askStore } from './load-plugins.ts'

/** A session goes on in the folder that it was started in, unless a flag says otherwise. */
export async function folderFor(
  flags: Flags,
): Promise<{ readonly cwd: string; readonly isStored: boolean }> {
  const { cwd, session } = flags
  const stored =
    session === undefined
      ? undefined
      : await askStore(flags, process.env, store => store.find(session))
  return { cwd: resolve(cwd ?? stored?.cwd ?? '.'), isStored: Boolean(stored) }
}

/** Flags count for more than the mode and the model that a session remembers. */
export async function applyFlags(
  session: Session,
  { mode, provider, model, effort, 'base-url': url }: Flags,
): Promise<void> {
  if ((provider ?? model ?? effort ?? url) !== undefined) await unlessAbsent(useMain(session))
  if (mode) await unlessAbsent(session.call('mode.set', { mode }))
}

async function useMain(session: Session): Promise<void> {
  const current = JSON.stringify(await session.call('model.get'))
  const configured = (await session.call('model.list')) as readonly JsonObject[]
  const main = configured.find(({ name }) => name === 'main')
  if (main && JSON.stringify(main) !== current) await session.call('model.set', { name: 'main' })
}
