import type { Agent, Json } from 'taploop'
import type { WorkspaceService } from '../../contracts/workspace.ts'
import { isObject } from '../../shared/objects.ts'
import { projectSettingsFiles } from '../../shared/project-files.ts'
import { type Definitions, definitionsIn, oneRule } from './definitions.ts'
import type { Hook, HookEvent, HookList, Source } from './types.ts'

const untrusted = 'They wait until the folder is trusted (--trust on the command line).'

/** The hooks of one session, and what was skipped. */
export class Registry {
  #sources: readonly { readonly found: Definitions; readonly scope: 'user' | 'project' }[] = []
  readonly #main: Agent
  readonly #trusted: boolean
  readonly #isRule: (text: string) => boolean
  #onFirst: (() => void) | undefined
  /** The file that says `disableAllHooks`, which turns the project's hooks off. */
  disabledBy: string | undefined

  constructor(main: Agent, trusted: boolean, isRule: (text: string) => boolean) {
    this.#isRule = isRule
    this.#main = main
    this.#trusted = trusted
  }

  /** Calls `listener` when the first hook is added. */
  onFirst(listener: () => void): void {
    this.#onFirst = listener
  }

  /** Takes the value of a `hooks` key, and returns a function that takes it away. */
  add(events: Json | undefined, scope: 'user' | 'project', source: Source): () => void {
    const waits = scope === 'project' && !this.#trusted
    const isEmpty = isObject(events) && Object.keys(events).length === 0
    const found =
      waits && !isEmpty
        ? { hooks: [], skipped: [{ origin: source.origin, reason: untrusted }] }
        : definitionsIn(events, source, this.#isRule)
    for (const { origin, event, reason } of found.skipped) {
      const what = event ? `A hook for ${event} in ${origin} is` : `The hooks in ${origin} are`
      const code = waits ? 'folder_untrusted' : 'hook_skipped'
      const message = `${what} skipped: ${reason}`
      this.#main.emit({ type: 'diagnostic', level: 'warning', code, message })
    }
    for (const { event, origin } of found.hooks.filter(hook => hook.faultyIf)) {
      const message = `A hook for ${event} in ${origin} runs for every call, and allows none: ${oneRule}.`
      this.#main.emit({ type: 'diagnostic', level: 'warning', code: 'hook_adjusted', message })
    }
    if (found.hooks.length > 0) {
      this.#onFirst?.()
      this.#onFirst = undefined
    }
    this.#sources = [...this.#sources, { found, scope }]
    return () => {
      this.#sources = this.#sources.filter(each => each.found !== found)
    }
  }

  /** A file that cannot be read throws, since a hook that blocks would be lost with it. */
  async addProject(workspace: WorkspaceService, home: string | undefined): Promise<void> {
    for (const { path: origin, anchor, values } of await projectSettingsFiles(workspace, home)) {
      const { hooks, disableAllHooks } = values
      if (disableAllHooks === true) this.disabledBy = origin
      const variables = { CLAUDE_PROJECT_DIR: anchor }
      if (hooks !== undefined) this.add(hooks, 'project', { origin, variables })
    }
  }

  /** The hooks of an event, in the order in which they were added. Identical ones count once. */
  of(event: HookEvent): Hook[] {
    if (this.#sources.length === 0) return []
    const all = this.#inForce().flatMap(({ hooks }) => hooks.filter(hook => hook.event === event))
    return [...new Map(all.map(hook => [hook.id, hook])).values()]
  }

  list(): HookList {
    const sources = this.#inForce()
    const hooks = sources
      .flatMap(source => source.hooks)
      .map(({ origin, event, matcher, command, args, if: rule }) => ({
        ...{ origin, event, matcher, command },
        ...(args && { args }),
        ...(rule && { if: rule }),
      }))
    return { hooks, skipped: sources.flatMap(source => source.skipped) }
  }

  #inForce(): Definitions[] {
    return this.#sources.map(({ found, scope }) => {
      if (scope === 'user' || !this.disabledBy) return found
      const reason = `${this.disabledBy} sets disableAllHooks.`
      const disabled = found.hooks.map(({ origin, event }) => ({ origin, event, reason }))
      return { hooks: [], skipped: [...found.skipped, ...disabled] }
    })
  }
}
