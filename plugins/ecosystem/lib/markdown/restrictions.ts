import type { ActiveAgent, Entries, Entry, SessionContext } from 'taploop'
import { matchesWildcard, Permissions, Ui } from 'taploop/kit'
import { hooksIn } from '../hook-settings.ts'
import { askInstead, type FileHooks, type Guards, runHooks } from './guards.ts'
import type { PromptFile } from './prompt-file.ts'
import type { ToolItem } from './tool-names.ts'

declare module 'taploop' {
  interface Entries {
    /** A skill or command that takes something away is in use. */
    'tools.restricted': {
      readonly kind: 'skill' | 'command'
      readonly name: string
      readonly disallowed: readonly ToolItem[]
      readonly guards?: Guards
    }
  }
}

type Restriction = Entries['tools.restricted']

const agreedHooks = (): Set<string> => new Set()

/** The restrictions in force, each with the function that ends it. */
interface Held {
  readonly denying: Map<Restriction, () => void>
  /** By the path of the file. */
  readonly asking: Map<string, () => void>
}

/**
 * What a session's skills, or its commands, take away: `disallowed-tools` until the user's next
 * message, and their hooks until `/clear`. Both outlast a resume, but no code runs on a log's word.
 */
export class Restrictions {
  readonly #context: SessionContext
  readonly #kind: Restriction['kind']
  /** Made on first use, which most sessions never come to. */
  #held: Held | undefined
  #turnHasEnded = true

  constructor(context: SessionContext, kind: Restriction['kind']) {
    this.#context = context
    this.#kind = kind
    context.hooks.open.tap('restrictions', ({ entries }) => this.#recall(entries))
  }

  async add(file: PromptFile, agent: ActiveAgent): Promise<void> {
    const { name, disallowed, hooks } = file
    if (disallowed.length === 0 && !hooks) return
    const guards = hooks && { hooks: hooks.hooks, path: hooks.path, scope: hooks.scope }
    const restriction = { kind: this.#kind, name, disallowed, ...(guards && { guards }) }
    const runs = hooks && (await this.#mayRun(name, hooks, agent))
    agent.signal.throwIfAborted()
    this.#turnHasEnded = false
    this.#hold(restriction, () =>
      runs ? runHooks(this.#context, hooks) : this.#ask(guards, 'Nobody has agreed to run it'),
    )
    await this.#context.agent.append({ type: 'tools.restricted', ...restriction })
  }

  /** The install of a bundle does not show the hooks in its front matter, so a person sees them now. */
  async #mayRun(
    name: string,
    { hooks, scope, bundle }: FileHooks,
    agent: ActiveAgent,
  ): Promise<boolean> {
    if (!bundle || scope === 'project') return true
    const agreed = agent.main.state(agreedHooks)
    const detail = hooksIn({ hooks })
      .map(({ event, handler }) => `At ${event}: ${JSON.stringify(handler)}`)
      .join('\n')
    const message = `Run the hooks of ${name}, with your rights and without asking again?`
    const ui = this.#context.optional(Ui)
    if (
      agreed.has(message + detail) ||
      (await ui?.confirm({ message, detail, signal: agent.signal }))
    )
      return Boolean(agreed.add(message + detail))
    const warning = `Nobody has agreed to the hooks of ${name}, so they do not run, and a call that one would check asks.`
    agent.emit({ type: 'diagnostic', level: 'warning', code: 'hook_skipped', message: warning })
    return false
  }

  #ask(guards: Guards | undefined, reason: string): () => void {
    return guards ? askInstead(this.#context, guards, reason) : () => {}
  }

  #recall(entries: readonly Entry[]): void {
    let answered = false
    for (const entry of entries) {
      if (entry.agentId !== this.#context.agent.id) continue
      if (entry.type === 'tools.restricted' && entry.kind === this.#kind)
        this.#hold(entry, () => this.#ask(entry.guards, `It runs once ${entry.name} is used again`))
      // The log does not say where a turn ended, but a reply without calls is its last.
      if (entry.type === 'message' && entry.message.role === 'assistant')
        answered = !entry.message.content.some(part => part.type === 'call')
      this.#release(entry, answered)
    }
  }

  #hold(restriction: Restriction, startHooks: () => () => void): void {
    const { name: origin, disallowed, guards } = restriction
    this.#held ??= this.#enforce({ denying: new Map(), asking: new Map() })
    const { denying, asking } = this.#held
    if (guards) {
      asking.get(guards.path)?.()
      asking.set(guards.path, startHooks())
    }
    if (disallowed.length === 0) return
    const deny = disallowed.flatMap(({ names, specifier }) =>
      specifier ? names.map(name => `${name}(${specifier})`) : [],
    )
    denying.set(restriction, this.#context.use(Permissions).addRules({ deny, origin }))
  }

  #release(entry: Entry, turnHasEnded: boolean): void {
    if (!this.#held) return
    // A message that only steers the running turn does not lift its limits.
    if (turnHasEnded && endsUse(entry)) release(this.#held.denying)
    if (entry.type === 'splice' && entry.reason === 'clear') release(this.#held.asking)
  }

  #enforce(held: Held): Held {
    const { hooks, use, agent: main } = this.#context
    hooks.event.tap('turn', ({ type, agentId }) => {
      if (type === 'turn.ended' && agentId === main.id) this.#turnHasEnded = true
    })
    hooks.appended.tap('lift-restrictions', entry => {
      if (entry.agentId === main.id) this.#release(entry, this.#turnHasEnded)
    })
    // A deny rule for a whole tool would change the tool list, and so cost the prompt cache.
    hooks.guard.tap('disallowed-tools', ({ name }) => {
      const covers = (pattern: string): boolean =>
        matchesWildcard(pattern.toLowerCase(), name.toLowerCase())
      for (const file of held.denying.keys()) {
        // A gate without modes reads no rules, so there the whole tool goes.
        const whole = file.disallowed.filter(item => !item.specifier || !use(Permissions).modes)
        if (whole.some(({ names }) => names.some(each => covers(each) || covers(`${each}__*`))))
          return { deny: `${file.name} does not allow ${name}. Go on without it.` }
      }
      return undefined
    })
    return held
  }
}

/** Whether an entry of the main agent is a person's message, a `/clear` or a rewind. */
export function endsUse(entry: Entry): boolean {
  if (entry.type === 'splice') return /^(clear|rewind)$/.test(entry.reason ?? '')
  return entry.type === 'message' && entry.message.role === 'user' && !entry.message.source
}

/** Ends all that is held. */
export function release(held: Map<unknown, () => void>): void {
  for (const end of held.values()) end()
  held.clear()
}
