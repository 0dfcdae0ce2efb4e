import type { Json, SessionContext } from 'taploop'
import { isObject } from 'taploop/kit'
import { askInstead, type FileHooks, runHooks } from 'taploop/kit/ecosystem'

/**
 * Puts agents' hooks in force while those agents work, and returns the map to list them in, by kind.
 * Hooks hear all of a session, so they run only while no other kind is at work, and else calls ask.
 */
export function followAgents(context: SessionContext): Map<string, FileHooks> {
  const byKind = new Map<string, FileHooks>()
  const running = new Map<string, { kind: string; inBackground: boolean; hooks?: FileHooks }>()
  let ends: (() => void)[] = []

  function obstacleTo(kind: string, { scope, bundle }: FileHooks): string | undefined {
    if (scope === 'project' && !context.session.trusted)
      return 'It waits until the folder is trusted'
    if (bundle) return "A bundle's agents run no hooks"
    const isAlone = [...running.values()].every(each => each.kind === kind && !each.inBackground)
    return isAlone
      ? undefined
      : 'It runs only in the foreground, with no other kind of agent at work'
  }

  context.hooks.event.tap('hooks', event => {
    if (event.type === 'subagent.started') {
      const { agentId, agentType: kind, taskId } = event
      running.set(agentId, { kind, inBackground: taskId !== undefined, hooks: byKind.get(kind) })
    } else if (event.type === 'subagent.ended') running.delete(event.agentId)
    else return
    for (const end of ends) end()
    const kinds = new Map([...running.values()].map(({ kind, hooks }) => [kind, hooks]))
    ends = [...kinds].flatMap(([kind, given]) => {
      if (!given) return []
      const obstacle = obstacleTo(kind, given)
      if (!obstacle) return runHooks(context, { ...given, hooks: forSubagent(given.hooks) })
      const message = `Each hook in ${given.path} is skipped. ${obstacle}. A call that it would check asks.`
      if (event.type === 'subagent.started')
        context.agent.emit({ type: 'diagnostic', level: 'warning', code: 'hook_skipped', message })
      return askInstead(context, given, obstacle, kind)
    })
  })
  return byKind
}

/** In an agent's file, `Stop` is that agent's. */
function forSubagent(hooks: Json): Json {
  if (!isObject(hooks) || !hooks.Stop) return hooks
  const { Stop, SubagentStop = [], ...others } = hooks
  return { ...others, SubagentStop: [Stop, SubagentStop].flat() as Json }
}
