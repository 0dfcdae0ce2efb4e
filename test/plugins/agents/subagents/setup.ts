import { join } from 'node:path'
import { textOf } from 'taploop'
import { agentNameOf } from 'taploop/kit'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { defaultPlugins } from '../../../../plugins/preset.ts'
import { testEngine } from '../../../support/fixtures.ts'
import { project } from '../../permissions/gated.ts'

/** A reply that hands the task `prompt` to a sub-agent. */
export const delegate = (prompt, more = {}) =>
  call('Agent', { description: `Do ${prompt}`, prompt, ...more })

export const explore = prompt => delegate(prompt, { subagent_type: 'Explore' })
export const write = file_path => call('Write', { file_path, content: 'new\n' })

/**
 * The default plugins, with a script for the main agent and one for each task's sub-agent.
 * When its script has run out, an agent says "Done."
 */
export async function team(scripts, options = {}, { plugins = [], ...opened } = {}) {
  const { cwd = project() } = opened
  const requests = {}
  const played = new Map()
  const model = scriptedModel((request, agent) => {
    if (request.purpose !== 'step') return 'A summary.'
    const key = agentNameOf(agent)
    if (!played.has(key)) {
      const name = agent.id === 'main' ? 'main' : textOf(request.messages[0])
      played.set(key, { name, steps: [...(scripts[name] ?? [])] })
    }
    const { name, steps } = played.get(key)
    requests[name] = [...(requests[name] ?? []), request]
    const step = steps.shift() ?? 'Done.'
    return typeof step === 'function' ? step(request, agent) : step
  })
  const env = { PATH: process.env.PATH, HOME: join(cwd, '../user') }
  const engine = await testEngine([
    ...defaultPlugins({ workspace: { env }, ...options }),
    model,
    ...plugins,
  ])
  const session = await engine.openSession({ cwd, ...opened })
  const events = collectEvents(session)
  const withText = result => ({ ...result, text: textOf(result) })
  return {
    engine,
    session,
    cwd,
    events,
    model,
    requests,
    ofType: type => events.filter(event => event.type === type),
    /** The results that an agent has had. */
    results: (name = 'main') =>
      resultsOf(name === 'main' ? session : requests[name].at(-1)).map(withText),
    toolsOf: name => requests[name].at(-1).tools.map(tool => tool.name),
  }
}

/** Answers every request for approval from inside the listener. */
export function approve(session, decision, feedback = undefined) {
  session.on(({ type, id }) => {
    if (type === 'approval.requested')
      return session.call('approval.respond', { id, decision, feedback })
  })
}

/** A step that no agent gets past until `count` of them have reached it. */
export function meeting(count, reply = 'Met.') {
  const waiting = []
  return () =>
    new Promise(resolve => {
      if (waiting.push(resolve) >= count) for (const release of waiting) release(reply)
    })
}
