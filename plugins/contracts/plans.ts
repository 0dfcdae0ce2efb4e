import type { NoArguments } from './actions.ts'
import type { Mode } from './permission-layers.ts'
import type { Waiting } from './waits.ts'

declare module 'taploop' {
  interface Events {
    /** A plan waits for a person, who answers with `plan.respond`. */
    'plan.proposed': PlanProposal & { readonly id: string }
    /** A plan no longer waits. `cancelled`: the turn ended first, or it is proposed again with other modes. */
    'plan.resolved': { readonly id: string } & (PlanAnswer | { readonly decision: 'cancelled' })
  }
  interface Entries {
    /** The accepted plan from here on. Without `plan`, there is none. */
    'plan.kept': { readonly plan?: string }
  }
  interface Actions {
    'plan.list': { args: NoArguments; result: readonly Waiting<PlanProposal>[] }
    'plan.respond': { args: PlanResponse; result: null }
  }
}

/** A plan that waits for a person. */
export interface PlanProposal {
  readonly callId: string
  /** In Markdown. */
  readonly plan: string
  /** The mode that accepting goes on in, unless the answer names another. */
  readonly mode: Mode
  /** The modes to offer for accepting it. Empty if this session may not leave plan mode. */
  readonly modes?: readonly Mode[]
}

/** What a person said to a plan. */
export type PlanAnswer = { readonly feedback?: string } & (
  | { readonly decision: 'accept'; readonly mode: Mode }
  | { readonly decision: 'revise' | 'reject' }
)

/** What `plan.respond` takes. */
export interface PlanResponse {
  readonly id: string
  readonly decision: PlanAnswer['decision']
  readonly mode?: Mode
  readonly feedback?: string
}
