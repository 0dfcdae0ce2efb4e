import type { UserMessage } from 'taploop'
import { configurable, Tools, Workspace } from 'taploop/kit'
import { attach, warnOfMissing } from './attach.ts'
import { findMentions } from './find.ts'
import { ImageCheck } from './images.ts'

/** Options of `mentions`. */
export interface MentionsOptions {
  /** How many paths one message may attach. Default: 10. */
  readonly maxMentions?: number
  /** How much text one message may attach. Default: 100,000. */
  readonly maxChars?: number
}

/** The person's messages that have not been searched for mentions yet. */
const unread = (): UserMessage[] => []

/** Attaches what a person names with `@path`, and checks the images that they send. */
export const mentions = configurable<MentionsOptions>({
  name: 'mentions',
  properties: {
    maxMentions: { type: 'integer', minimum: 1 },
    maxChars: { type: 'integer', minimum: 1 },
  },
  create: ({ maxMentions = 10, maxChars = 100_000 }) => ({
    uses: [Tools, Workspace],
    apply({ hooks, optional }) {
      const images = new ImageCheck()

      // Ahead of all others, since an interrupt skips the taps that have not begun.
      hooks.input.tap({ name: 'images', stage: 'enter' }, (input, main) =>
        images.check(input, main),
      )
      // A message is appended once, however often a resume or a compaction brings it back.
      hooks.appended.tap({ name: 'notice', types: ['message'] }, (entry, agent) => {
        if (entry.message.role !== 'user') return
        images.release(entry.message.content)
        if (!agent.parentId && !entry.message.source) agent.state(unread).push(entry.message)
      })
      hooks.event.tap({ name: 'returned', types: ['input.returned'] }, ({ content }) =>
        images.release(content),
      )
      hooks.idle.tap({ name: 'refused', stage: 'last' }, ({ main }) => {
        if (!main.busy) images.release()
      })

      // Once waiting input has joined, and before other notes come between.
      hooks.beforeStep.tap({ name: 'attach', stage: 'prepare' }, async agent => {
        for (const message of agent.state(unread).splice(0)) {
          const workspace = optional(Workspace)
          if (!workspace || !agent.messages.includes(message)) continue
          const { found, missing } = await findMentions(message.content, workspace)
          if (missing.length > 0) warnOfMissing(agent, missing)
          const readable = found.filter(({ call }) => optional(Tools)?.get(call.name, agent))
          await attach(agent, readable, { maxMentions, maxChars })
        }
      })
    },
  }),
})
