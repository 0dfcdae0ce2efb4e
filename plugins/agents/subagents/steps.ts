import type { ActiveAgent, Agent, Prompt } from 'taploop'
import { appendNote, type ModelHandler } from 'taploop/kit'

/** What is kept for one sub-agent while it works. */
export interface Work {
  steps: number
  maxSteps?: number
  repository?: string
  /** The main agent's latest message, which outlasts a summary as the first one does. */
  lastMessage?: string
}

const create = (): Work => ({ steps: 0 })

/** This agent's own state. */
export function workOf(agent: Agent): Work {
  return agent.state(create)
}

const lastStep =
  'This is your last step. Call no tool. Report what you have, and say that you ran out of steps and what is unfinished.'

/** Whether a sub-agent may take another step. */
export function hasStepLeft(agent: Agent): boolean {
  const { steps, maxSteps = 0 } = workOf(agent)
  return steps < maxSteps
}

/** Holds a sub-agent to its number of steps. */
export async function limitSteps(agent: ActiveAgent): Promise<void> {
  const { steps, maxSteps } = workOf(agent)
  if (steps + 1 === maxSteps) await appendNote(agent, 'subagents', lastStep)
  if (steps !== maxSteps) return
  const message = `It has used its ${maxSteps} steps. Resume it, give it a smaller task, or raise maxSteps.`
  agent.end({ status: 'limit', error: { code: 'step_limit', message } })
}

/** Gives a sub-agent's step its prompt and model. */
export function addOwnPrompt(prompt: Prompt, { traits }: Agent): Prompt {
  if (traits.prompt === undefined) return prompt
  const { model } = traits
  return { ...prompt, system: [traits.prompt, ...prompt.system], ...(model && { model }) }
}

/** Wraps `model`: gives a sub-agent's steps its effort, unless a skill has asked for another. */
export function addOwnEffort(next: ModelHandler, { traits: { effort } }: Agent): ModelHandler {
  if (!effort) return next
  return request => next(request.purpose === 'step' ? { effort, ...request } : request)
}

/** Counts the step, and adds the state of the repository as the sub-agent found it. */
export function addRepository(prompt: Prompt, agent: Agent): Prompt {
  const work = workOf(agent)
  work.steps++
  return work.repository ? { ...prompt, system: [...prompt.system, work.repository] } : prompt
}
