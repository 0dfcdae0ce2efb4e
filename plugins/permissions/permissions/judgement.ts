import { type ActiveAgent, type Call, messageOf, type SessionInfo } from 'taploop'
import type {
  AllowRule,
  Examined,
  Grant,
  Layer,
  LayerContext,
  Mode,
  ModelsService,
  Operation,
  Ruling,
  ToolRegistry,
  Verdict,
} from 'taploop/kit'
import { partsOf } from 'taploop/kit'
import { onlyReads } from 'taploop/kit/permissions'
import type { Grants } from './grants/session.ts'
import { Logs } from './logs.ts'
import type { Modes } from './modes.ts'
import type { Places } from './places.ts'
import { namedParts, whilePlanning } from './planning.ts'
import { Rules, rulingBy } from './rules/match.ts'
import type { Rule } from './rules/parse.ts'
import type { SessionRules } from './rules/session.ts'
import { grantsOutside, type SessionSandbox } from './sandbox.ts'
import { verdictFrom } from './verdicts.ts'
import { againstLeaving, counterparts, inProject, withProjectReadable } from './worktrees.ts'

/** All that one session's calls are judged by. */
export interface Policy {
  readonly session: SessionInfo
  readonly tools: ToolRegistry
  readonly places: Places
  readonly rules: Pick<SessionRules, 'all'>
  readonly grants: Grants
  readonly modes: Modes
  readonly sandbox: SessionSandbox
  readonly models: ModelsService | undefined
  readonly reviewMs: number
  layer(kind: Operation['kind']): Layer | undefined
}

/** How to judge what a call does while it runs. */
interface Terms {
  /** Its tool did not declare this, so a rule for the tool does not cover it. */
  readonly undeclared?: boolean
  /** Default: the session's. */
  readonly mode?: Mode
}

/** Judges the operations of one call, by the rules and the mode as they were when it began. */
export class Judgement {
  readonly policy: Policy
  readonly rules: Rules
  readonly context: LayerContext
  /** A bare allow rule for the tool. It covers what the tool declares, not the files in a line. */
  readonly toolRule: AllowRule | undefined
  /** The calls that this one stands for. Rules that name their tools hold for it. */
  readonly parts: readonly Call[]
  readonly logs: Logs

  private constructor(policy: Policy, rules: Rules, context: LayerContext, terms: Terms) {
    this.policy = policy
    this.rules = rules
    this.context = context
    const { call, agent } = context
    this.parts = partsOf(policy.tools.get(call.name, agent), call) ?? []
    const ofParts = this.parts.map(({ name }) => rules.allowingTool(name))
    const allowing =
      rules.allowingTool(call.name) ?? (ofParts.includes(undefined) ? undefined : ofParts[0])
    this.toolRule = terms.undeclared ? undefined : allowing
    this.logs = new Logs(policy.places, call, agent)
  }

  static async begin(
    policy: Policy,
    call: Call,
    agent: ActiveAgent,
    terms: Terms = {},
  ): Promise<Judgement> {
    const { session } = policy
    const places = policy.places.for(agent)
    const { mode = policy.modes.current } = terms
    const isOutside = policy.sandbox.hasOutside(mode)
    let listed: Promise<readonly Grant[]> | undefined
    const grants = (): Promise<readonly Grant[]> => {
      listed ??= policy.grants.list().then(all => (isOutside ? grantsOutside(all) : all))
      return listed
    }
    const { workspace } = places
    const context = { call, agent, session, mode, root: workspace?.root, workspace, grants }
    // Rules name the project's paths, also for an agent in a work tree.
    const rules = await Rules.compile(policy.rules.all, places.project, agent)
    return new Judgement(
      places === policy.places ? policy : { ...policy, places },
      rules,
      context,
      terms,
    )
  }

  /** The strictest rule against an operation. A path in a work tree counts as that in the project. */
  ruleAgainst(given: Examined): Rule | undefined {
    const operation = inProject(given, this.context.agent)
    const rules = [
      operation,
      ...counterparts(operation, this.policy.places.project.folder),
    ].flatMap(each => this.rules.against(each) ?? [])
    return rules.find(({ outcome }) => outcome === 'deny') ?? rules[0]
  }

  /** What the user's deny and ask rules say, and the bounds of an agent's work tree. */
  byRules(operation: Examined): Ruling[] {
    const refusal = againstLeaving(operation, this.context.agent)
    if (refusal) return [refusal]
    const rule = this.ruleAgainst(operation)
    return rule ? [rulingBy(rule, operation)] : []
  }

  /** What the rules, the mode and the layer of its kind say. */
  async on(operation: Examined): Promise<Ruling[]> {
    const ruled = this.byRules(operation)
    if (ruled[0]?.outcome === 'deny') return ruled
    const { call, agent } = this.context
    const reads = onlyReads(operation, this.policy.tools.get(call.name, agent))
    const refusal = reads ? undefined : this.againstChange(operation)
    if (!refusal) return [...ruled, await this.#byLayer(operation)]
    if (operation.kind !== 'shell') return [refusal]
    if (refusal.by !== 'mode' || !this.policy.session.interactive)
      return [{ ...refusal, reason: `${refusal.reason} ${namedParts(operation)}` }]
    const judge = (line: Examined, grants: readonly Grant[]): Promise<Ruling> =>
      this.#byLayer(line, { ...this.context, grants: async () => grants })
    const ruling = await whilePlanning(operation, this.context, judge)
    const { modes, sandbox } = this.policy
    if (ruling.outcome !== 'ask' || !sandbox.hasOutside(modes.working)) return [...ruled, ruling]
    return [...ruled, { ...ruling, reason: `${ruling.reason} It would run outside the sandbox.` }]
  }

  /** The refusal of something that may do more than read, if this agent may only read. */
  againstChange(operation?: Examined): Ruling | undefined {
    const { agent, mode } = this.context
    const refusal = { outcome: 'deny', ...(operation && { operation }) } as const
    if (agent.traits.readOnly)
      return { ...refusal, by: 'gate', name: 'permissions', reason: 'This agent may only read.' }
    if (mode !== 'plan') return undefined
    return { ...refusal, by: 'mode', name: 'plan', reason: 'Plan mode allows only reading.' }
  }

  /** The gate's own question, where no layer can answer. */
  byGate(question: Pick<Ruling, 'reason' | 'operation' | 'rules'>): Ruling {
    return this.#unlessBypassed({ outcome: 'ask', by: 'gate', name: 'permissions', ...question })
  }

  async #byLayer(found: Examined, context = this.context): Promise<Ruling> {
    const given = withProjectReadable(found, context.workspace?.projectRoot)
    const layer = this.policy.layer(given.kind)
    if (!layer)
      return this.byGate({ reason: `No layer judges ${given.kind} operations.`, operation: given })

    const allowedBy = this.rules.allowing(inProject(given, context.agent)) ?? given.allowedBy
    const isOwnLog = 'realPath' in given && (await this.logs.isOwn(given))
    const operation = { ...given, ...(allowedBy && { allowedBy }), ...(isOwnLog && { isOwnLog }) }
    let verdict: Verdict
    try {
      verdict = verdictFrom(await layer.judge(operation, context))
    } catch (error) {
      verdict = { outcome: 'deny', reason: `The layer ${layer.name} failed: ${messageOf(error)}` }
    }
    return this.#unlessBypassed({ name: layer.name, ...verdict, by: 'layer', operation })
  }

  #unlessBypassed(ruling: Ruling): Ruling {
    if (ruling.outcome !== 'ask' || this.context.mode !== 'bypass') return ruling
    return { outcome: 'allow', by: 'mode', name: 'bypass', operation: ruling.operation }
  }
}
