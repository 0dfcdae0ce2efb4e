import { basename, dirname } from 'node:path'
import type { ActiveAgent, Agent, Call, Output } from 'taploop'
import { defineState } from 'taploop/kit'
import type { Located, Places } from './places.ts'

/** Other names, such as `package.json`, would change what programs do below the temporary folder. */
const logName = /^\w[\w.-]*\.(log|out|err|txt)$/

/** The files that this session's commands have made for their output: their identity, by real path. */
export const ownLogs = defineState<ReadonlyMap<string, string>>({
  scope: 'session',
  initial: new Map(),
  reduce: {
    'output.created': (logs, { path, identity }) => new Map(logs).set(path, identity),
  },
})

/** The logs that each call would make, by its latest judgement. */
const expected = (): WeakMap<Call, readonly string[]> => new WeakMap()

/** The temporary folder is shared, so only a file that the session has made there counts as its own. */
export class Logs {
  readonly #places: Places
  readonly #call: Call
  readonly #agent: Agent
  #new: readonly string[] = []

  constructor(places: Places, call: Call, agent: Agent) {
    this.#places = places
    this.#call = call
    this.#agent = agent
  }

  /** Takes as the call's own those of these files that are logs, and are not there yet. */
  async expect(files: readonly Located[]): Promise<void> {
    const places = this.#places
    const { disk, env } = places.workspace ?? {}
    const fresh: string[] = []
    for (const { path, realPath, place } of disk ? files : []) {
      if (place !== 'outside' || !logName.test(basename(path))) continue
      const named = [env?.TMPDIR || '/tmp', '/tmp', dirname(path)]
      const [own, shared, folder = ''] = await Promise.all(named.map(at => places.realPath(at)))
      if (folder !== own && folder !== shared) continue
      // A link that leads nowhere is there too.
      const found = await disk?.inspect(folder, [basename(path)]).catch(() => undefined)
      if (found && !found[0]) fresh.push(realPath)
    }
    this.#new = fresh
    this.#agent.main.state(expected).set(this.#call, fresh)
  }

  async isOwn({ realPath, place }: Located): Promise<boolean> {
    if (place !== 'outside') return false
    if (this.#new.includes(realPath)) return true
    const identity = ownLogs.of(this.#agent.main).get(realPath)
    return identity !== undefined && identity === (await identityOf(realPath, this.#places))
  }
}

/** Wraps `tool`: records the logs that a call has made. */
export function recordLogs(places: Places) {
  return (next: (call: Call) => Promise<Output>, agent: ActiveAgent) =>
    async (call: Call): Promise<Output> => {
      const paths = agent.main.state(expected).get(call) ?? []
      // A task may open its log only after the call has returned. If this fails, reading it asks.
      for (const path of call.input.run_in_background ? paths : [])
        if (!(await places.exists(path)))
          await places.workspace?.write(path, new Uint8Array()).catch(() => {})
      const output = await next(call)
      for (const path of paths) {
        const identity = await identityOf(path, places)
        if (identity) await agent.main.append({ type: 'output.created', path, identity })
      }
      return output
    }
}

/** Tells a regular file from a later one of the same name. */
async function identityOf(path: string, { workspace }: Places): Promise<string | undefined> {
  const [stats] =
    (await workspace?.disk?.inspect(dirname(path), [basename(path)]).catch(() => [])) ?? []
  const isFile = stats !== undefined && (stats.mode & 0o170000) === 0o100000
  return isFile ? `${stats.ino} ${stats.birthtimeMs}` : undefined
}
