import { type Agent, messageOf, type Output, TaploopError, type Traits } from 'taploop'
import { type ServiceHook, type SubagentStart, serviceHook } from 'taploop/kit'

/** The hooks of `Agents`, as this plugin runs them. */
export interface Hooks {
  readonly beforeStart: ServiceHook<[Traits, SubagentStart], Traits | undefined>
  readonly afterEnd: ServiceHook<[Output, Agent], Output | undefined>
}

export function agentHooks(): Hooks {
  return {
    beforeStart: serviceHook('waterfall', 'subagents.beforeStart', ['traits', 'start']),
    afterEnd: serviceHook('waterfall', 'subagents.afterEnd', ['output', 'agent']),
  }
}

/** Traits as the taps of `beforeStart` leave them. One that is to be isolated never starts otherwise. */
export async function preparedTraits(
  hooks: Hooks,
  asked: Traits,
  start: SubagentStart,
): Promise<Traits> {
  const traits = (await hooks.beforeStart.promise(asked, start)) ?? asked
  if (!traits.isolation || traits.worktree) return traits
  throw new TaploopError(
    'worktree_unavailable',
    'No plugin makes work trees. Add worktrees(), or do without isolation.',
  )
}

/** An outcome as the taps of `afterEnd` leave it. One that fails does not cost the answer. */
export async function finalOutput(hooks: Hooks, output: Output, agent: Agent): Promise<Output> {
  try {
    return (await hooks.afterEnd.promise(output, agent)) ?? output
  } catch (error) {
    return { ...output, content: [...output.content, { type: 'text', text: messageOf(error) }] }
  }
}
