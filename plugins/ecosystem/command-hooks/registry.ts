import type { Agent, JsonObject } from 'taploop'
import type { HookEvent, HookList, Origin, WorkspaceService } from 'taploop/kit'
import { hooksIn, projectSettingsFiles } from 'taploop/kit/ecosystem'
import { type Definitions, definitionsIn, effectOfFault } from './definitions.ts'
import { type Hook, isGuard, type Source } from './types.ts'

const maxUnusable = 8
const everyCall = { hooks: { PreToolUse: [{}] } }
const outsideSandbox = 'The sandbox hides it. Add its repository to "readable"'
const untrusted = 'They wait until the folder is trusted (--trust on the command line).'

/** The hooks of one session, and what was skipped. */
export class Registry {
  #sources: readonly { readonly found: Definitions; readonly scope: Origin['scope'] }[] = []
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

  /** Takes the hooks in a settings file, and returns a function that takes them away. */
  add(settings: JsonObject, scope: Origin['scope'], source: Source): () => void {
    const { origin } = source
    const waits = scope === 'project' && !this.#trusted && hooksIn(settings).length > 0
    const found = waits
      ? { hooks: [], skipped: [{ origin, reason: untrusted }] }
      : definitionsIn(settings, source, this.#isRule)
    const warn = (code: string, message: string): void =>
      this.#main.emit({ type: 'diagnostic', level: 'warning', code, message })
    for (const { event, reason } of found.skipped) {
      const what = event ? `A hook for ${event} in ${origin} is` : `The hooks in ${origin} are`
      warn(waits ? 'folder_untrusted' : 'hook_skipped', `${what} skipped: ${reason}`)
    }
    for (const { event, fault, mistakes } of found.hooks)
      if (!fault && mistakes.length > 0)
        warn('hook_adjusted', `A hook for ${event} in ${origin} runs, but ${mistakes.join('; ')}.`)
    return this.#keep(found, scope)
  }

  /** Takes hooks that will not run, so that the calls which they would check ask. */
  addUnusable(
    settings: JsonObject,
    scope: Origin['scope'],
    source: Source,
    fault: string,
  ): () => void {
    const guards = definitionsIn(settings, source, this.#isRule).hooks.filter(
      hook => isGuard(hook.event) && effectOfFault(hook),
    )
    // These need no trust, and each matcher may take as long as a pattern's time limit.
    const hooks = (
      guards.length > maxUnusable ? definitionsIn(everyCall, source, this.#isRule).hooks : guards
    ).map(hook => ({ ...hook, fault, id: `${source.origin} ${hook.id}` }))
    const { origin } = source
    const skipped = hooks.map(hook => ({
      origin,
      event: hook.event,
      reason: `${fault}. ${effectOfFault(hook)}`,
    }))
    return this.#keep({ hooks, skipped }, scope)
  }

  #keep(found: Definitions, scope: Origin['scope']): () => void {
    if (found.hooks.length + found.skipped.length === 0) return () => {}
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
    for (const file of await projectSettingsFiles(workspace, home)) {
      const { path: origin, anchor, values, hidden } = file
      if (values.disableAllHooks === true) this.disabledBy = origin
      const source = { origin, variables: { CLAUDE_PROJECT_DIR: anchor } }
      if (hidden && this.#trusted) this.addUnusable(values, 'project', source, outsideSandbox)
      else this.add(values, 'project', source)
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
      .flatMap(source => source.hooks.filter(hook => !hook.fault))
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
      const disabled = found.hooks
        .filter(hook => !hook.fault)
        .map(({ origin, event }) => ({ origin, event, reason }))
      return { hooks: [], skipped: [...found.skipped, ...disabled] }
    })
  }
}
