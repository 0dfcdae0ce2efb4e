import { dirname, join } from 'node:path'
import type { ActiveAgent, Call, Output, Services } from 'taploop'
import { appendNote, isNote, Permissions, type WorkspaceService } from 'taploop/kit'
import { repositoryRoot } from 'taploop/kit/workspace'
import { gather, type InstructionFile, render } from './gather.ts'
import { foldersBetween, homeSource, projectSource } from './sources.ts'

/** The options of `instructions`, with their defaults. */
export interface Settings {
  readonly home: string | undefined
  readonly names: readonly string[]
  readonly maxChars: number
}

/** Any tool's input may hold a path, and the folders on the way to one grow with its square. */
const maxPathChars = 4096

/** The folders below the workspace's root that have been looked at for an agent. */
export const seenFolders = (): Set<string> => new Set()

const reported = (): Set<string> => new Set()

/** Reads the instructions of one session. */
export class Reader {
  readonly #settings: Settings
  readonly #workspace: WorkspaceService
  readonly #optional: Services['optional']

  constructor(settings: Settings, workspace: WorkspaceService, optional: Services['optional']) {
    this.#settings = settings
    this.#workspace = workspace
    this.#optional = optional
  }

  /** The user's instructions, and the project's from its top down to the working folder. */
  async forPrompt(agent: ActiveAgent): Promise<string> {
    const { home, maxChars } = this.#settings
    const [workspace, report] = [this.#workspace, reporter(agent)]
    const top = await this.#top()
    const users = home
      ? await gather([join(home, 'AGENTS.md')], homeSource(workspace, home), report)
      : []
    const projects = await this.#filesIn([top, ...foldersBetween(top, workspace.root)], top, agent)
    return render([...users, ...projects], maxChars, report)
  }

  /** Gives a subfolder's instructions when the agent first touches a file there. */
  async afterCall({ input }: Call, { status }: Output, agent: ActiveAgent): Promise<void> {
    const { root } = this.#workspace
    const path = input.file_path ?? input.notebook_path
    const folder = typeof path === 'string' ? dirname(path) : root
    if (status !== 'ok' || folder === root || folder.length > maxPathChars) return
    const seen = agent.state(seenFolders)
    const unseen = foldersBetween(root, folder).filter(each => !seen.has(each))
    for (const each of unseen) seen.add(each)
    for (const each of unseen) {
      const files = await this.#filesIn([each], await this.#top(), agent)
      const text = render(files, this.#settings.maxChars, reporter(agent))
      // A resumed history may hold the note already.
      if (text && !agent.messages.some(each => isNote(each, 'instructions', text)))
        await appendNote(agent, 'instructions', text)
    }
  }

  async #top(): Promise<string> {
    return (await repositoryRoot(this.#workspace)) ?? this.#workspace.root
  }

  #filesIn(folders: string[], top: string, agent: ActiveAgent): Promise<InstructionFile[]> {
    const paths = folders.flatMap(folder => this.#settings.names.map(name => join(folder, name)))
    const source = projectSource(this.#workspace, this.#optional(Permissions), top, agent)
    return gather(paths, source, reporter(agent))
  }
}

/** Warns of each problem once in a session. */
function reporter({ main }: ActiveAgent): (message: string) => void {
  return message => {
    if (main.state(reported).has(message)) return
    main.state(reported).add(message)
    main.emit({ type: 'diagnostic', level: 'warning', code: 'instructions_skipped', message })
  }
}
