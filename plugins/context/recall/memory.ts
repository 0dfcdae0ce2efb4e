import type { ActiveAgent, SessionContext } from 'taploop'
import {
  defineSessionValue,
  type LogReader,
  logReader,
  Permissions,
  standingEntries,
  Tools,
  Workspace,
} from 'taploop/kit'
import type { Judging } from './denials.ts'
import { Past } from './items.ts'

/** What one session's agents can recall. */
export class Memories {
  readonly #context: SessionContext
  readonly #readLog: LogReader

  constructor(context: SessionContext) {
    this.#context = context
    this.#readLog = logReader(context)
  }

  judging(agent: ActiveAgent): Judging {
    const { use, optional } = this.#context
    return { agent, tools: use(Tools), gate: optional(Permissions), workspace: optional(Workspace) }
  }

  async pastOf(agent: ActiveAgent): Promise<Past> {
    const log = (await this.#readLog()).filter(({ agentId }) => agentId === agent.id)
    const standing = new Set(standingEntries(log, agent.id))
    const past = new Past()
    let folder: string | undefined
    for (const entry of log) {
      if (standing.has(entry)) past.take(entry, folder)
      const cwd = entry.type === 'result' && entry.result.details?.cwd
      if (typeof cwd === 'string') folder = cwd
    }
    return past
  }
}

export const memories = defineSessionValue<Memories>()
