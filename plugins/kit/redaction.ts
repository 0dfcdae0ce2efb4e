import type { Agent, SessionContext } from 'taploop'

/** Rewrites a text that arrives in pieces. */
export interface TextStream {
  /** Gives what can be passed on now, and holds back what the next piece may still change. */
  add(text: string): string
  /** Gives what it has held back. */
  end(): string
}

/** Hides secrets in what a session keeps, or shows other than by an event. */
export interface Redactor {
  /** Takes a text or other JSON. What holds no secret must come back as the very same value. */
  json<Value>(value: Value): Value
  stream(): TextStream
}

/**
 * Not a service, since a session has no service while its provider is being updated, and no
 * moment may go without the redactor.
 */
const redactors = (): Redactor[] => []

/** Has a session's store, actions, checkpoints, shell and tasks use this until the plugin leaves. */
export function addRedactor(
  { agent, hooks }: Pick<SessionContext, 'agent' | 'hooks'>,
  redactor: Redactor,
): void {
  const all = agent.state(redactors)
  all.push(redactor)
  // After the store's, so that what is appended while the session closes is covered too.
  hooks.close.tap({ name: 'redactor', stage: 'verify' }, () => {
    all.splice(all.indexOf(redactor), 1)
  })
}

/** A value without the secrets that the session's redactors find. */
export function redact<Value>(agent: Agent, value: Value): Value {
  return agent.main.state(redactors).reduce((clean, redactor) => redactor.json(clean), value)
}

/** Whether the session's redactors find a secret in these bytes. */
export function holdsSecret(agent: Agent, bytes: Buffer): boolean {
  if (agent.main.state(redactors).length === 0) return false
  const text = bytes.toString()
  return redact(agent, text) !== text
}

/** Like `redact`, for a text in pieces. A redactor that is added meanwhile takes part from then. */
export function redactStream(agent: Agent): TextStream {
  const streams = new Map<Redactor, TextStream>()
  return {
    add(text) {
      for (const redactor of agent.main.state(redactors))
        if (!streams.has(redactor)) streams.set(redactor, redactor.stream())
      return [...streams.values()].reduce((passed, stream) => stream.add(passed), text)
    },
    end: () => [...streams.values()].reduce((rest, stream) => stream.add(rest) + stream.end(), ''),
  }
}
