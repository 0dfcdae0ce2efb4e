import { type ActiveAgent, type Call, untap } from 'taploop'
import { type Advice, type Adviser, type Ruling, type ServiceHook, serviceHook } from 'taploop/kit'
import { verdictFrom } from './verdicts.ts'

type HookName = 'beforeJudge' | 'beforeAsk'
type Args = [call: Call, agent: ActiveAgent, advise: (name: string, advice: Advice) => void]

/** The gate's hooks, as it runs them. */
export type AdviceHooks = Readonly<Record<HookName, ServiceHook<Args>>>

export function adviceHooks(): AdviceHooks {
  const args = ['call', 'agent', 'advise'] as const
  return {
    beforeJudge: serviceHook<Args>('series', 'permissions.beforeJudge', args),
    beforeAsk: serviceHook<Args>('series', 'permissions.beforeAsk', args),
  }
}

/** Taps the hooks with an adviser's functions, until `signal` aborts. */
export function tapAdviser(hooks: AdviceHooks, adviser: Adviser, signal: AbortSignal): void {
  if (signal.aborted) return
  const options = { name: adviser.name, owner: { name: adviser.name, active: true } }
  for (const [hook, method] of [
    [hooks.beforeJudge, 'onCall'],
    [hooks.beforeAsk, 'onAsk'],
  ] as const) {
    hook.tap(options, async (call, agent, advise) => {
      agent.signal.throwIfAborted()
      const advice = await adviser[method]?.(call, agent)
      if (advice) advise(adviser.name, advice)
    })
    signal.addEventListener('abort', () => untap(hook, options.owner))
  }
}

/** What the taps of the gate's hooks say about one call. */
export class CallAdvice {
  /** The asks that advice lifted from the latest judgement. */
  lifted: readonly Ruling[] = []
  readonly #heard = new Set<HookName>()
  readonly #advice: Ruling[] = []
  readonly #hooks: AdviceHooks | undefined
  readonly #call: Call
  readonly #agent: ActiveAgent

  constructor(hooks: AdviceHooks | undefined, call: Call, agent: ActiveAgent) {
    this.#hooks = hooks
    this.#call = call
    this.#agent = agent
  }

  /** Runs a hook, unless that has been done. Says whether there is new advice. */
  async hear(hook: HookName): Promise<boolean> {
    if (!this.#hooks || this.#heard.has(hook)) return false
    this.#heard.add(hook)
    const known = this.#advice.length
    await this.#hooks[hook].promise(this.#call, this.#agent, (name, { outcome, reason }) => {
      // A misspelt "deny" must not pass for no opinion.
      verdictFrom(outcome)
      this.#advice.push({ outcome, ...(reason && { reason }), by: 'adviser', name })
    })
    this.#agent.signal.throwIfAborted()
    return this.#advice.length > known
  }

  /** The strictest among these rulings and the advice. */
  over(judged: readonly Ruling[]): Ruling[] {
    const lifts = this.#advice.some(({ outcome }) => outcome === 'allow')
    this.lifted = judged.filter(({ outcome, by }) => lifts && outcome === 'ask' && by === 'layer')
    const all = [...judged.filter(ruling => !this.lifted.includes(ruling)), ...this.#advice]
    const strictest = ['deny', 'ask'].find(strict => all.some(each => each.outcome === strict))
    return all.filter(({ outcome }) => outcome === (strictest ?? 'allow'))
  }
}
