import { type ActiveAgent, type Call, type Denial, type Events, TaploopError } from 'taploop'
import type {
  Adviser,
  Boundary,
  CommandSandbox,
  Findings,
  ModeControl,
  Operation,
  PermissionsService,
  RuleSource,
  Ruling,
  ToolContext,
} from 'taploop/kit'
import { type AdviceHooks, adviceHooks, CallAdvice, tapAdviser } from './advice.ts'
import type { Approvals } from './approvals.ts'
import { boundaryOf } from './boundary.ts'
import { Judgement, type Policy } from './judgement.ts'
import { afterReviews, type ReviewTerms, reviewerOf } from './reviews.ts'
import { type Rule, singleRule } from './rules/parse.ts'
import type { SessionRules } from './rules/session.ts'
import { operationRulings, requestRulings, strictestRulings } from './rulings.ts'
import { askOutside, sandboxWouldSpare } from './sandbox.ts'
import { expandedReads } from './shell/rulings.ts'
import { visiblePaths } from './visible.ts'
import { denied, redirected, rejected, tooLateToAsk, unattended } from './wording.ts'

type Decided = Pick<Events['permission.decided'], 'rulings' | 'decision'> & {
  readonly denial?: Denial
}

/** Gives the strictest rulings, as they are now. */
type Judging = (wary?: boolean) => Promise<Ruling[]>

/** Decides each call of one session. */
export class Gate implements PermissionsService {
  readonly #policy: Policy & { readonly rules: SessionRules }
  readonly #approvals: Approvals
  #hooks: AdviceHooks | undefined
  #judgements: WeakMap<Call, Promise<Judgement>> | undefined
  /** What a person was asked about a running call, and said yes to. */
  #approved: WeakMap<Call, readonly Ruling[]> | undefined

  constructor(policy: Policy & { readonly rules: SessionRules }, approvals: Approvals) {
    this.#policy = policy
    this.#approvals = approvals
  }

  get modes(): ModeControl {
    return this.#policy.modes
  }

  /** Made on first use, since most sessions have no plugin that taps them. */
  get hooks(): AdviceHooks {
    this.#hooks ??= adviceHooks()
    return this.#hooks
  }

  async decide(call: Call, agent: ActiveAgent): Promise<Denial | undefined> {
    const advice = new CallAdvice(this.#hooks, call, agent)
    await advice.hear('beforeJudge')
    const denial = await this.#settle(call, agent, advice, wary =>
      strictestRulings(this.#policy, call, agent, wary),
    )
    const paths = !denial && expandedReads.get(call)
    if (paths) await agent.append({ type: 'permission.expanded', callId: call.id, paths })
    return denial
  }

  request(operation: Operation, context: ToolContext): Promise<Denial | undefined> {
    const { call, agent } = context
    if (agent.signal.aborted) return afterTurn(this.#policy, operation, context)
    // Advisers have had their say on the call, and it was not about this.
    const advice = new CallAdvice(undefined, call, agent)
    return this.#settle(call, agent, advice, wary =>
      requestRulings(this.#policy, operation, context, wary),
    )
  }

  async boundary({ call, agent }: ToolContext): Promise<Boundary> {
    const terms = { undeclared: true, mode: 'accept-edits' } as const
    const judgement = await Judgement.begin(this.#policy, call, agent, terms)
    return boundaryOf(judgement, this.#approved?.get(call) ?? [])
  }

  async #settle(
    call: Call,
    agent: ActiveAgent,
    advice: CallAdvice,
    judging: Judging,
  ): Promise<Denial | undefined> {
    let decided: Decided | undefined
    while (!decided) decided = await this.#decide(call, agent, advice, judging)
    if (!decided.denial && advice.lifted.length > 0)
      this.#approve(call, [...advice.lifted, ...(this.#approved?.get(call) ?? [])])
    const { denial, ...why } = decided
    const verdict = denial
      ? ({ outcome: 'deny', message: denial.deny } as const)
      : ({ outcome: 'allow' } as const)
    agent.emit({ type: 'permission.decided', call, ...verdict, ...why })
    return denial
  }

  async visible(findings: Findings, { call, agent }: ToolContext): Promise<readonly string[]> {
    // A search asks in many batches, which share one compilation of the rules.
    this.#judgements ??= new WeakMap()
    const judgement = this.#judgements.get(call) ?? Judgement.begin(this.#policy, call, agent)
    this.#judgements.set(call, judgement)
    return visiblePaths(findings, await judgement, this.#approved?.get(call) ?? [])
  }

  async allows(operation: Operation, { call, agent }: ToolContext): Promise<boolean> {
    const judgement = await Judgement.begin(this.#policy, call, agent)
    const rulings = await operationRulings(operation, judgement, false)
    return rulings.every(ruling => ruling.outcome === 'allow')
  }

  async denies(operations: readonly Operation[], { call, agent }: ToolContext): Promise<boolean> {
    const mode = this.#policy.modes.working
    const judgement = await Judgement.begin(this.#policy, call, agent, { mode })
    const isDenial = (ruling?: Pick<Ruling, 'outcome'>): boolean => ruling?.outcome === 'deny'
    if ([call, ...judgement.parts].some(each => isDenial(judgement.rules.againstCall(each))))
      return true
    for (const operation of operations)
      if ((await operationRulings(operation, judgement, false)).some(isDenial)) return true
    return false
  }

  advise(adviser: Adviser, signal: AbortSignal): void {
    tapAdviser(this.hooks, adviser, signal)
  }

  addRules(source: RuleSource): () => void {
    const remove = this.#policy.rules.add(source)
    this.#approvals.reconsider()
    return () => {
      remove()
      this.#approvals.reconsider()
    }
  }

  useSandbox(sandbox: CommandSandbox): () => void {
    return this.#policy.sandbox.use(sandbox)
  }

  isRule(text: string): boolean {
    return singleRule(text, this.#policy.places.folder) !== undefined
  }

  async matches(text: string, { call, agent }: ToolContext): Promise<boolean> {
    const alone = { ...this.#policy, rules: { all: [this.#rule(text)] }, layer: () => undefined }
    return (await strictestRulings(alone, call, agent)).some(({ by }) => by === 'rule')
  }

  async covers(text: string, { call, agent }: ToolContext): Promise<boolean> {
    const all = [...this.#policy.rules.all, { ...this.#rule(text), outcome: 'allow' } as const]
    const rulings = await strictestRulings({ ...this.#policy, rules: { all } }, call, agent)
    return rulings.every(({ outcome }) => outcome === 'allow')
  }

  #approve(call: Call, asks: readonly Ruling[]): void {
    this.#approved ??= new WeakMap()
    this.#approved.set(call, asks)
  }

  #rule(text: string): Rule {
    const rule = singleRule(text, this.#policy.places.folder)
    if (rule) return rule
    throw new TaploopError(
      'invalid_rule',
      `"${text}" is not a valid rule. Write Tool or Tool(specifier).`,
    )
  }

  /** Gives `undefined` if a new mode, grant, rule or advice calls for a fresh start. */
  async #decide(
    call: Call,
    agent: ActiveAgent,
    advice: CallAdvice,
    judging: Judging,
  ): Promise<Decided | undefined> {
    const policy = this.#policy
    const { changes } = this.#approvals
    const judge = async (): Promise<Ruling[]> => advice.over(await judging())
    const mode = policy.modes.current
    const worded = (asks: readonly Ruling[]): readonly Ruling[] =>
      policy.sandbox.hasOutside(mode) ? asks.map(askOutside) : asks
    const judged = await judge()
    const review = async (terms: ReviewTerms): Promise<Ruling[] | undefined> =>
      afterReviews(judged, await Judgement.begin(policy, call, agent), terms)

    const mayAllow = await this.#leftToReviews(judged, judging)
    const reviewed = mayAllow ? await review({ mayAllow, signal: agent.signal }) : undefined
    agent.signal.throwIfAborted()
    if (this.#approvals.changes !== changes) return undefined

    const rulings = reviewed ?? judged
    if (rulings[0]?.outcome === 'deny') return { rulings, denial: { deny: denied(rulings) } }
    const open = worded(rulings.filter(ruling => ruling.outcome === 'ask'))
    if (open.length === 0) return { rulings }
    const maySandbox = async () => (await policy.modes.availability('sandboxed')).available
    const offersSandbox =
      policy.session.interactive && sandboxWouldSpare(open, mode) && (await maySandbox())
    if ((await advice.hear('beforeAsk')) || this.#approvals.changes !== changes) return undefined
    if (!policy.session.interactive)
      return { rulings: open, decision: 'unattended', denial: { deny: unattended(open) } }

    const { decision, feedback, asks } = await this.#approvals.request(agent, {
      call,
      asks: open,
      ...(offersSandbox && { mode: 'sandboxed' }),
      // Once the mode that it offers is forbidden, it is asked afresh.
      stillAsks: async () =>
        (await judge())[0]?.outcome === 'ask' && (!offersSandbox || (await maySandbox())),
      review: async signal => {
        const amended = reviewed ? undefined : await review({ mayAllow: false, signal })
        return amended && worded(amended)
      },
    })
    if (decision === 'settled') return undefined
    if (decision === 'reject')
      return { rulings: asks, decision, denial: { deny: rejected(feedback), endTurn: true } }
    if (decision === 'redirect')
      return { rulings: asks, decision, denial: { deny: redirected(feedback) } }

    // An answer can overtake a new rule or mode, which still holds.
    const ownChanges = decision === 'always' ? 1 : 0
    const now = this.#approvals.changes === changes + ownChanges ? [] : await judge()
    if (now[0]?.outcome === 'deny') return { rulings: now, decision, denial: { deny: denied(now) } }
    this.#approve(call, asks)
    return { rulings: asks, decision }
  }

  /** Whether reviews may allow a call: no rule, flag or other layer has anything against it. */
  async #leftToReviews(asks: readonly Ruling[], judging: Judging): Promise<boolean> {
    const policy = this.#policy
    const reviewable = (ask: Ruling): boolean =>
      ask.outcome === 'ask' && !ask.warning && reviewerOf(ask, policy) !== undefined
    if (policy.modes.current !== 'auto' || !asks.every(reviewable)) return false
    const wary = await judging(true)
    return wary.length === asks.length && wary.every(reviewable)
  }
}

/** A job may outlive its turn, and then nobody can be asked on its behalf. */
async function afterTurn(
  policy: Policy,
  operation: Operation,
  { call, agent }: ToolContext,
): Promise<Denial | undefined> {
  const judgement = await Judgement.begin(policy, call, agent, { undeclared: true })
  const rulings = await operationRulings(operation, judgement, false)
  if (rulings.every(({ outcome }) => outcome === 'allow')) return undefined
  const denials = rulings.filter(({ outcome }) => outcome === 'deny')
  return { deny: denials.length > 0 ? denied(denials) : tooLateToAsk }
}
