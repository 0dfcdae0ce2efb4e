import { dirname, join } from 'node:path'
import { type ActiveAgent, textOf } from 'taploop'
import { addPromptSection, appendNote, configurable, Permissions, Workspace } from 'taploop/kit'
import { repositoryRoot } from 'taploop/kit/workspace'
import { gather, render } from './gather.ts'
import { foldersBetween, homeSource, projectSource, type Source } from './sources.ts'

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

/** Any tool's input may hold a path, and the folders on the way to one grow with its square. */
const maxPathChars = 4096

/** The folders below the workspace's root that have been looked at for an agent. */
const seenFolders = (): Set<string> => new Set()

/** Gives the model the instructions that a user and a project keep in Markdown files. */
export const instructions = configurable<InstructionsOptions>({
  name: 'instructions',
  properties: {
    home: { type: 'string', minLength: 1 },
    names: { type: 'array', items: { type: 'string', minLength: 1 } },
    maxChars: { type: 'integer', minimum: 1 },
  },
  create: ({ home, names = defaultNames, maxChars = 40_000 }) => ({
    needs: [Workspace],
    uses: [Permissions],
    apply({ hooks, use, optional, agent: main }) {
      const workspace = use(Workspace)
      let reported: Set<string> | undefined
      const report = (message: string): void => {
        reported ??= new Set()
        if (reported.has(message)) return
        reported.add(message)
        main.emit({ type: 'diagnostic', level: 'warning', code: 'instructions_skipped', message })
      }
      const filesIn = (folders: readonly string[]): string[] =>
        folders.flatMap(folder => names.map(name => join(folder, name)))
      const project = (top: string, agent: ActiveAgent): Source =>
        projectSource(workspace, optional(Permissions), top, agent)

      const top = async (): Promise<string> => (await repositoryRoot(workspace)) ?? workspace.root

      addPromptSection(hooks, {
        name: 'instructions',
        async read(agent) {
          const root = await top()
          const paths = filesIn([root, ...foldersBetween(root, workspace.root)])
          const files = [
            ...(home
              ? await gather([join(home, 'AGENTS.md')], homeSource(workspace, home), report)
              : []),
            ...(await gather(paths, project(root, agent), report)),
          ]
          return render(files, maxChars, report)
        },
      })

      // A subfolder's instructions are given when the agent first touches a file there.
      async function tellOf(folders: readonly string[], agent: ActiveAgent): Promise<void> {
        const seen = agent.state(seenFolders)
        const unseen = folders.filter(folder => !seen.has(folder))
        for (const folder of unseen) seen.add(folder)
        for (const folder of unseen) {
          const files = await gather(filesIn([folder]), project(await top(), agent), report)
          const text = render(files, maxChars, report)
          if (text && !wasTold(agent, text)) await appendNote(agent, 'instructions', text)
        }
      }
      hooks.tool.tap('subfolders', (next, agent) => call => {
        const path = call.input.file_path ?? call.input.notebook_path
        const folder = typeof path === 'string' ? dirname(path) : workspace.root
        if (folder === workspace.root || folder.length > maxPathChars) return next(call)
        return next(call).then(async output => {
          if (output.status === 'ok') await tellOf(foldersBetween(workspace.root, folder), agent)
          return output
        })
      })

      hooks.restore.tap('subfolders', agent => agent.state(seenFolders).clear())
    },
  }),
})

/** A resumed history may hold the note already. */
function wasTold({ messages }: ActiveAgent, text: string): boolean {
  return messages.some(
    message =>
      message.role === 'user' &&
      message.source === 'instructions' &&
      textOf(message).includes(text),
  )
}
