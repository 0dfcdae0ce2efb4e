import type { JsonObject } from 'taploop'
import type { Checkpoint, SubagentInfo, TaskInfo, UsageReport } from 'taploop/plugins'
import type { Conversation, Request } from './types.ts'

/** An action that tells a part of the conversation. */
export interface Reading {
  readonly args?: JsonObject
  /** The events after which an answer that is still on its way may be out of date. */
  readonly staleAfter: RegExp
  fields(answer: never, state: Conversation): Partial<Conversation>
}

const requests = (type: Request['type']): Reading => ({
  staleAfter: new RegExp(`^${type}\\.(?!status|notified)`),
  /** Those that are known keep their places, since the person may be answering the first. */
  fields(list: readonly { id: string }[], state) {
    const listed = list.map(request => ({ ...request, type }) as Request)
    const kept = state.requests.flatMap(request =>
      request.type === type ? listed.filter(({ id }) => id === request.id) : request,
    )
    return { requests: [...kept, ...listed.filter(request => !kept.includes(request))] }
  },
})

/** By the name of the action. */
export const readings = {
  'approval.list': requests('approval'),
  'ui.list': requests('ui'),
  'ui.statuses': { staleAfter: /^ui\.status/, fields: statuses => ({ statuses }) },
  'plan.list': requests('plan'),
  'queue.list': { staleAfter: /^input\./, fields: queued => ({ queued }) },
  'todos.list': { staleAfter: /^todos\./, fields: todos => ({ todos }) },
  'checkpoint.list': {
    args: { changed: true },
    staleAfter: /^checkpoint\./,
    fields: (all: readonly Checkpoint[]) => ({ changes: all.filter(({ restores }) => !restores) }),
  },
  'mode.get': { staleAfter: /^mode\./, fields: ({ mode }) => ({ mode }) },
  'model.get': { staleAfter: /^model\.changed/, fields: model => ({ model: model ?? undefined }) },
  'task.list': {
    staleAfter: /^task\.updated/,
    fields: (tasks: readonly TaskInfo[]) => ({
      tasks: tasks.filter(({ status }) => status === 'running'),
    }),
  },
  'subagent.list': {
    staleAfter: /^subagent\./,
    fields: (list: readonly SubagentInfo[], { agents }) => ({
      agents: list.map(
        info => agents.find(({ agentId }) => agentId === info.agentId) ?? { ...info, calls: 0 },
      ),
    }),
  },
  'usage.get': {
    staleAfter: /^(usage|turn\.ended|compaction\.ended|model\.changed)$/,
    fields: ({ context, total, models }: UsageReport) => ({
      gauges: {
        ...context,
        cost: models.some(({ cost }) => cost !== undefined) ? total.cost : undefined,
      },
    }),
  },
} as const satisfies Readonly<Record<string, Reading>>
