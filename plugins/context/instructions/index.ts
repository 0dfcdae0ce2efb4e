import type { PromptSection } from 'taploop/kit'
import {
  addPromptSection,
  configurable,
  defineSessionValue,
  Permissions,
  Workspace,
} from 'taploop/kit'
import { Reader, type Settings, seenFolders } from './reader.ts'

/** Options of `instructions`. */
export interface InstructionsOptions {
  /** Taploop's state folder. Its `AGENTS.md` holds the user's instructions for every project. */
  readonly home?: string
  /**
   * The files to look for in each folder, in order.
   * Default: `AGENTS.md`, `CLAUDE.md`, `.claude/CLAUDE.md`, `CLAUDE.local.md`.
   */
  readonly names?: readonly string[]
  /** The most text to pass on. The files nearest to the work are kept first. Default: 40,000. */
  readonly maxChars?: number
}

const defaultNames = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md', 'CLAUDE.local.md']

const readers = defineSessionValue<Reader>()

const section: PromptSection = {
  name: 'instructions',
  read: agent => readers.of(agent).forPrompt(agent),
}

/** Gives the model the instructions that a user and a project keep in Markdown files. */
export const instructions = configurable<InstructionsOptions, Settings>({
  name: 'instructions',
  properties: {
    home: { type: 'string', minLength: 1 },
    names: { type: 'array', items: { type: 'string', minLength: 1 } },
    maxChars: { type: 'integer', minimum: 1 },
  },
  create: ({ home, names = defaultNames, maxChars = 40_000 }) => ({
    needs: [Workspace],
    uses: [Permissions],
    setup: () => ({ home, names, maxChars }),
    apply({ hooks, use, optional, agent: main }, settings) {
      const reader = readers.set(main, new Reader(settings, use(Workspace), optional))
      addPromptSection(hooks, section)
      hooks.tool.tap('subfolders', (next, agent) => async call => {
        const output = await next(call)
        await reader.afterCall(call, output, agent)
        return output
      })
      hooks.restore.tap('subfolders', agent => agent.state(seenFolders).clear())
    },
  }),
})
