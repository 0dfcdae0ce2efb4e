import type { Agent, JsonObject } from 'taploop'
import type { HookEvent, HookList, Origin } from 'taploop/kit'
import { hooksIn } from 'taploop/kit/ecosystem'
import { type Definitions, definitionsIn, effectOfFault, type Limits } from './definitions.ts'
import { labelOf } from './handler.ts'
import { type Hook, isGuard, type Source } from './types.ts'

const maxUnusable = 8
const everyCall = { hooks: { PreToolUse: [{}] } }
const untrusted = 'They wait until the folder is trusted (--trust on the command line).'

/** The hooks of one session, and what was skipped. */
export class Registry {
  #sources: readonly { readonly found: Definitions; readonly scope: Origin['scope'] }[] = []
  readonly #main: Agent
  readonly #trusted: boolean
  readonly #limitsOf: (scope: Origin['scope']) => Limits
  #onFirst: (() => void) | undefined
  /** The file that says `disableAllHooks`, which turns the project's hooks off. */
  disabledBy: string | undefined

  constructor(main: Agent, trusted: boolean, limitsOf: (scope: Origin['scope']) => Limits) {
    this.#limitsOf = limitsOf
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
    if (scope === 'project' && !this.#trusted && (settings.statusLine || hooksIn(settings)[0]))
      return this.skip(origin, settings, 'folder_untrusted', untrusted)
    const found = definitionsIn(settings, source, this.#limitsOf(scope))
    for (const { event, reason } of found.skipped) {
      const what = event ? `A hook for ${event} in ${origin} is` : `The hooks in ${origin} are`
      this.#warn('hook_skipped', `${what} skipped: ${reason}`)
    }
    for (const { event, fault, mistakes } of found.hooks)
      if (!fault && mistakes.length > 0)
        this.#warn(
          'hook_adjusted',
          `A hook for ${event} in ${origin} runs, but ${mistakes.join('; ')}.`,
        )
    return this.#keep(found, scope)
  }

  /** Tells and lists why nothing in a settings file runs. */
  skip(origin: string, { statusLine }: JsonObject, code: string, reason: string): () => void {
    this.#warn(
      code,
      `The hooks${statusLine ? ' and statusLine' : ''} in ${origin} are skipped: ${reason}`,
    )
    return this.#keep({ hooks: [], skipped: [{ origin, reason }] }, 'user')
  }

  #warn(code: string, message: string): void {
    this.#main.emit({ type: 'diagnostic', level: 'warning', code, message })
  }

  /** Takes hooks that will not run, so that the calls which they would check ask. */
  addUnusable(
    settings: JsonObject,
    scope: Origin['scope'],
    source: Source,
    fault: string,
  ): () => void {
    const guards = definitionsIn(settings, source, this.#limitsOf(scope)).hooks.filter(
      hook => isGuard(hook.event) && effectOfFault(hook),
    )
    // These need no trust, and each matcher may take as long as a pattern's time limit.
    const hooks = (
      guards.length > maxUnusable
        ? definitionsIn(everyCall, source, this.#limitsOf(scope)).hooks
        : guards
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
      .map(hook => ({
        ...{
          origin: hook.origin,
          event: hook.event,
          matcher: hook.matcher,
          command: labelOf(hook),
        },
        ...(hook.type === 'command' ? hook.args && { args: hook.args } : { type: hook.type }),
        ...(hook.if && { if: hook.if }),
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
