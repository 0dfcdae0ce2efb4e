import type { Agent, JsonObject, SessionContext, SessionEvent } from 'taploop'
import { textOf } from 'taploop'
import { type HookEvent, Models } from 'taploop/kit'
import { joined } from './answer.ts'
import { keepNote, type Runner } from './runner.ts'

const idleMs = 60_000
/** The names by which scripts know the failures of a model. */
const errorNames: Readonly<Record<string, string>> = {
  missing_key: 'authentication_failed',
  auth_failed: 'authentication_failed',
  quota_spent: 'billing_error',
  rate_limited: 'rate_limit',
  bad_request: 'invalid_request',
  context_overflow: 'invalid_request',
  model_not_found: 'model_not_found',
  server_error: 'server_error',
}

/** The events that tell of something which has happened. No turn waits for their hooks. */
export function tapObservers(context: SessionContext, runner: Runner): void {
  const { hooks, agent: main, session, signal, optional } = context
  const running = new Set<Promise<unknown>>()
  let model = optional(Models)?.get()?.model
  let idle: NodeJS.Timeout | undefined

  function tell(
    event: HookEvent,
    fields: JsonObject,
    agent: Agent = main,
    until = signal,
  ): Promise<void> {
    return runner
      .fire(event, fields, { agent, signal: until })
      .then(answers => keepNote(agent, joined(answers, 'context')))
  }
  /** A single run closes its session as soon as the turn is over, and must not cut these off. */
  function tellOfEnd(event: HookEvent, fields: JsonObject): void {
    const told = tell(event, fields, main, new AbortController().signal)
    running.add(told)
    void told.then(() => running.delete(told))
  }

  hooks.event.tap('Notification', event => {
    if (event.type === 'turn.started') clearTimeout(idle)
    const fields = notificationOf(event)
    if (fields) void tell('Notification', fields)
    if (event.type !== 'model.changed' || event.model === model) return
    void tell('PostModelSwitch', { from_model: model, to_model: event.model })
    model = event.model
  })

  hooks.idle.tap({ name: 'turn-ended', stage: 'first' }, ({ id }, { status, error }) => {
    if (id !== main.id || signal.aborted) return
    if (status === 'interrupted') {
      runner.stopBackground()
      tellOfEnd('Interrupt', { source: 'user', reason: 'stop' })
    } else if (status === 'failed' && main.messages.length > 0) {
      const last = main.messages.findLast(({ role }) => role === 'assistant')
      tellOfEnd('StopFailure', {
        error: errorNames[error?.code ?? ''] ?? 'unknown',
        error_details: error?.message,
        last_assistant_message: last?.role === 'assistant' ? textOf(last) : undefined,
      })
    }
    if (!session.interactive || !runner.has('Notification')) return
    const fields = { notification_type: 'idle_prompt', message: 'Taploop waits for your input.' }
    idle = setTimeout(() => void tell('Notification', fields), idleMs).unref()
  })

  hooks.close.tap({ name: 'observers', stage: 'first' }, async () => {
    clearTimeout(idle)
    await Promise.all(running)
  })
}

function notificationOf(event: SessionEvent): JsonObject | undefined {
  if (event.type === 'wait.started')
    return { notification_type: 'elicitation_dialog', message: 'Taploop waits for your answer.' }
  if (event.type !== 'approval.requested') return undefined
  const message = `Taploop waits for your approval of ${event.call.name}.`
  return { notification_type: 'permission_prompt', message }
}
