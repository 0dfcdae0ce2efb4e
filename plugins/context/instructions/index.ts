import type { PromptSection } from 'taploop/kit'
import { addPromptSection, configurable, Permissions, Workspace } from 'taploop/kit'
import { initCommand } from './init.ts'
import { setups } from './places.ts'
import { forPrompt, listFiles, seenPaths, tellOfPaths } from './reader.ts'

/** Options of `instructions`. */
export interface InstructionsOptions {
  /** Taploop's home folder. Its `AGENTS.md` holds the user's instructions for every project. */
  readonly home?: string
  /** The user's own home folder. Its `.claude/CLAUDE.md` and `.claude/rules` are also read. */
  readonly userHome?: string
  /**
   * The files to look for in each folder, in order.
   * Default: `AGENTS.md`, `CLAUDE.md`, `.claude/CLAUDE.md`, `CLAUDE.local.md`.
   */
  readonly names?: readonly string[]
  /**
   * The most characters to give the model. Files nearest to the working folder are kept first.
   * Default: 40,000.
   */
  readonly maxChars?: number
}

const defaultNames = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md', 'CLAUDE.local.md']

const section: PromptSection = { name: 'instructions', read: forPrompt }

/** Gives the model the instructions that a user and a project keep in Markdown files. */
export const instructions = configurable<InstructionsOptions>({
  name: 'instructions',
  properties: {
    home: { type: 'string', minLength: 1 },
    userHome: { type: 'string', minLength: 1 },
    names: { type: 'array', items: { type: 'string', minLength: 1 } },
    maxChars: { type: 'integer', minimum: 1 },
  },
  create: ({ home, userHome, names = defaultNames, maxChars = 40_000 }) => ({
    needs: [Workspace],
    uses: [Permissions],
    actions: [listFiles],
    commands: [initCommand],
    apply({ hooks, use, optional, signal, agent: main }) {
      setups.set(main, {
        home,
        userHome,
        names,
        maxChars,
        workspace: use(Workspace),
        optional,
        signal,
      })
      addPromptSection(hooks, section)
      hooks.tool.tap('subfolders', tellOfPaths)
      hooks.restore.tap('subfolders', agent => agent.state(seenPaths).clear())
    },
  }),
})
