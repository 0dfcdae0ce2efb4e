import { dirname } from 'node:path'
import type { ActiveAgent, Agent } from 'taploop'
import { type Findings, holdsSecret, Permissions } from 'taploop/kit'
import { holdsPassword, isSecret, mayHoldPassword } from 'taploop/kit/permissions'
import type { Setup } from './setup.ts'

/**
 * The files that are secrets by their names, or that the agent may not read unasked for more than
 * lying outside the workspace. With `names`, those that it may not even know of.
 */
export async function hiddenAmong(
  { optional }: Setup,
  paths: readonly string[],
  root: string,
  agent: ActiveAgent,
  { reveals = 'contents', areReal }: Partial<Pick<Findings, 'reveals' | 'areReal'>> = {},
): Promise<Set<string>> {
  if (paths.length === 0) return new Set()
  // A call of its own, since leave to read a secret once is no leave to store it.
  const call = { id: 'checkpoint', name: 'Read', input: { file_path: root } }
  const visible = await optional(Permissions)?.visible(
    { paths, root, reveals, asWorkspace: true, areReal },
    { call, agent, signal: agent.signal },
  )
  const hidden = new Set(paths)
  for (const path of visible ?? paths)
    if (reveals === 'names' || !isSecret(path)) hidden.delete(path)
  return hidden
}

/** The same for one file, by any of these names. */
export async function isHidden(
  setup: Setup,
  paths: readonly [real: string, ...string[]],
  agent: ActiveAgent,
  terms?: Pick<Findings, 'areReal'>,
): Promise<boolean> {
  return (await hiddenAmong(setup, paths, dirname(paths[0]), agent, terms)).size > 0
}

/** Whether a file is a secret by what it holds. */
export function showsSecret(main: Agent, path: string, bytes: Buffer): boolean {
  return (mayHoldPassword(path) && holdsPassword(bytes.toString())) || holdsSecret(main, bytes)
}
