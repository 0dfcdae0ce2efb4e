import type { Entry, Hooks, Services } from 'taploop'
import { defineSessionValue, defineState, type MaskingPass, withoutUndone } from 'taploop/kit'

/** What all agents of a session share. */
export const setups = defineSessionValue<{
  readonly keepSteps: number | undefined
  readonly optional: Services['optional']
  readonly hooks: Hooks
}>()

interface Records {
  /** The passes and the splices, in order. */
  readonly changes: readonly Entry[]
  /** When the provider's cache was last used. */
  readonly repliedAt?: number
}

/** Of the session, since a conversation's state would keep a version for every reply. */
export const records = defineState<Records>({
  scope: 'session',
  initial: { changes: [] },
  reduce: {
    masking: (before, entry) => ({ ...before, changes: [...before.changes, entry] }),
    splice: (before, entry) => ({
      ...before,
      changes: [...before.changes, { ...entry, messages: [] }],
    }),
    message: (before, { message, time }) =>
      message.role === 'assistant' ? { changes: before.changes, repliedAt: time } : before,
  },
})

/** The passes that the conversation rests on. */
export interface Passes {
  readonly all: readonly MaskingPass[]
  /** The last of them, unless a splice has since moved the messages that it counted. */
  readonly latest: MaskingPass | undefined
  /** The tokens that they have left out since the last splice, which the history still holds. */
  readonly held: number
}

/** Leaves out what a rewind or a clear has taken back. */
export function passesIn(changes: readonly Entry[]): Passes {
  const standing = withoutUndone(changes)
  const after = (at: number): MaskingPass[] =>
    standing.slice(at + 1).filter(entry => entry.type === 'masking')
  const recent = after(standing.findLastIndex(({ type }) => type === 'splice'))
  return {
    all: after(-1),
    latest: recent.at(-1),
    held: recent.reduce((sum, pass) => sum + pass.before - pass.after, 0),
  }
}
