import { resolve } from 'node:path'
import type { JsonObject, Session } from 'taploop'
import { type DefaultOptions, fileStore } from 'taploop/plugins'
import type { Flags } from './arguments.ts'

/** A session goes on in the folder that it was started in, unless a flag says otherwise. */
export async function folderFor(
  home: string,
  { cwd, session }: Flags,
): Promise<{ readonly cwd: string; readonly isStored: boolean }> {
  const stored = session === undefined ? undefined : await fileStore(home).find(session)
  return { cwd: resolve(cwd ?? stored?.cwd ?? '.'), isStored: Boolean(stored) }
}

/** Flags count for more than the mode and the model that a session remembers. */
export async function applyFlags(
  session: Session,
  { mode, provider, model, effort, 'base-url': url }: Flags,
  options: DefaultOptions,
): Promise<void> {
  if (options.models && (provider ?? model ?? effort ?? url) !== undefined) await useMain(session)
  if (options.permissions && mode) await session.call('mode.set', { mode })
}

async function useMain(session: Session): Promise<void> {
  const current = JSON.stringify(await session.call('model.get'))
  const configured = (await session.call('model.list')) as readonly JsonObject[]
  const main = configured.find(({ name }) => name === 'main')
  if (main && JSON.stringify(main) !== current) await session.call('model.set', { name: 'main' })
}
