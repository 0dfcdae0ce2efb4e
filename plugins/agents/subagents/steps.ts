import type { Agent, Hooks } from 'taploop'
import { appendNote } from 'taploop/kit'

/** What is kept for one sub-agent while it works. */
export interface Work {
  steps: number
  maxSteps?: number
  repository?: string
}

const create = (): Work => ({ steps: 0 })

/** This agent's own state. */
export function workOf(agent: Agent): Work {
  return agent.state(create)
}

const lastStep =
  'This is your last step. Call no tool. Report what you have, and say that you ran out of steps and what is unfinished.'

/** Gives each step of a sub-agent its prompt and model, and holds it to its number of steps. */
export function shapeSteps(hooks: Hooks): void {
  hooks.beforeStep.tap({ name: 'limit', stage: 'last' }, async agent => {
    const { steps, maxSteps } = workOf(agent)
    if (steps + 1 === maxSteps) await appendNote(agent, 'subagents', lastStep)
    if (steps !== maxSteps) return
    const message = `It has used its ${maxSteps} steps. Give it a smaller task, or raise maxSteps.`
    agent.end({ status: 'limit', error: { code: 'step_limit', message } })
  })

  hooks.request.tap({ name: 'own-prompt', stage: 'prepare' }, (prompt, { traits }) => {
    if (traits.prompt === undefined) return prompt
    const { model } = traits
    return { ...prompt, system: [traits.prompt, ...prompt.system], ...(model && { model }) }
  })

  // Last, so that sub-agents of one kind share all of the prompt before it.
  hooks.request.tap({ name: 'repository', stage: 'last' }, (prompt, agent) => {
    const work = workOf(agent)
    work.steps++
    return work.repository ? { ...prompt, system: [...prompt.system, work.repository] } : prompt
  })
}
