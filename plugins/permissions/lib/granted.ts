import type { Examined, LayerContext, Verdict } from 'taploop/kit'

/** How a layer names an operation that is granted whole. */
export interface Naming {
  /** The subject of its grant. Two operations must not share one unless they are the same. */
  readonly subject: string
  /** Why it asks. */
  readonly reason: string
  /** The allow rule for just this operation, if one can be written. */
  readonly rule: string | undefined
}

/** Passes by an allow rule or a grant. Otherwise it asks, and offers a grant for the project. */
export async function byRuleOrGrant(
  { kind, allowedBy }: Examined,
  { grants }: LayerContext,
  { subject, reason, rule }: Naming,
): Promise<Verdict> {
  if (allowedBy) return { outcome: 'allow', rules: [allowedBy.text] }
  if ((await grants()).some(grant => grant.kind === kind && grant.subject === subject))
    return { outcome: 'allow', reason: 'It was granted.' }
  return {
    outcome: 'ask',
    reason,
    ...(subject !== '' && { grants: [{ kind, subject, scope: 'project' }] }),
    ...(rule !== undefined && { rules: [rule] }),
  }
}
