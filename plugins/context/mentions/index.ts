import type { UserMessage } from 'taploop'
import { configurable, Tools, Workspace } from 'taploop/kit'
import { attach } from './attach.ts'
import { findMentions } from './find.ts'
import { checkImages } from './images.ts'

/** Options of `mentions`. */
export interface MentionsOptions {
  /** How many paths one message may attach. Default: 10. */
  readonly maxMentions?: number
  /** How much text one message may attach. Default: 100,000. */
  readonly maxChars?: number
}

/** Attaches what a person names with `@path`, and checks the images that they send. */
export const mentions = configurable<MentionsOptions>({
  name: 'mentions',
  properties: {
    maxMentions: { type: 'integer', minimum: 1 },
    maxChars: { type: 'integer', minimum: 1 },
  },
  create: ({ maxMentions = 10, maxChars = 100_000 }) => ({
    uses: [Tools, Workspace],
    apply({ hooks, optional, agent: main }) {
      checkImages(hooks, main)

      const [tools, workspace] = [optional(Tools), optional(Workspace)]
      if (!tools || !workspace) return
      const unread: UserMessage[] = []

      // A message is recorded once, however often a resume or a compaction brings it back.
      hooks.record.tap({ name: 'notice', stage: 'last' }, entry => {
        if (entry.type !== 'message' || entry.agentId !== main.id) return
        if (entry.message.role === 'user' && !entry.message.source) unread.push(entry.message)
      })

      // Once waiting input has joined, and before other notes come between.
      hooks.beforeStep.tap({ name: 'attach', stage: 'prepare' }, async agent => {
        if (agent.id !== main.id) return
        for (const message of unread.splice(0)) {
          if (!agent.messages.includes(message)) continue
          const found = await findMentions(message.content, workspace)
          const readable = found.filter(({ call }) => tools.get(call.name, agent))
          await attach(agent, readable, { maxMentions, maxChars })
        }
      })
    },
  }),
})
