import type { Mode, PlanProposal } from 'taploop/plugins'

/** The permission modes in words. */
export const modes: Readonly<Record<Mode, { readonly label: string; readonly detail: string }>> = {
  default: { label: 'Ask first', detail: 'Asks before edits and commands' },
  'accept-edits': { label: 'Accept edits', detail: 'Edits files in this folder unasked' },
  sandboxed: { label: 'Sandboxed', detail: 'Edits, and runs commands in a sandbox, unasked' },
  plan: { label: 'Plan', detail: 'Only reads, until you accept a plan' },
  auto: { label: 'Auto', detail: 'Accepts edits, and lets a model judge commands' },
  bypass: { label: 'Bypass', detail: 'Asks nothing, except where a rule says so' },
}

/** The modes that a session offers, in the order of a menu. A gate with no `mode.list` offers all. */
export function modeChoices(offered?: readonly Mode[]): ({ value: Mode } & (typeof modes)[Mode])[] {
  return (Object.keys(modes) as Mode[])
    .filter(mode => offered?.includes(mode) ?? true)
    .map(value => ({ value, ...modes[value] }))
}

/** The ways of accepting a plan that are on offer: in its own mode, with edits, and without. */
export function acceptancesOf({ mode, modes = [mode, 'accept-edits'] }: PlanProposal): {
  mayAccept: boolean
  mayAcceptEdits: boolean
  mayAskFirst: boolean
} {
  return {
    mayAccept: modes.includes(mode),
    mayAcceptEdits: mode === 'default' && modes.includes('accept-edits'),
    mayAskFirst: mode !== 'default' && modes.includes('default'),
  }
}

/** What a plan says in place of the offer to accept it. */
export const staysInPlan = 'This session may only plan, so the plan cannot be carried out here.'

/** Whether what a person chose or typed names a mode. */
export function isMode(name: unknown): name is Mode {
  return typeof name === 'string' && Object.hasOwn(modes, name)
}
