import { type JsonObject, messageOf } from 'taploop'
import type { HookEvent, SkippedHook } from 'taploop/kit'
import { hooksIn, type WrittenHook } from 'taploop/kit/ecosystem'
import { programOf, settingsOf } from './handler.ts'
import { everything, matcherOf, matcherText } from './matcher.ts'
import { nameMeant } from './spelling.ts'
import {
  type Hook,
  isGuard,
  matchedOn,
  neverFired,
  type Program,
  type Source,
  unblockable,
} from './types.ts'

/** What one source comes to. */
export interface Definitions {
  /** With those that cannot run, and so stand in the way of what they were to check. */
  readonly hooks: Hook[]
  readonly skipped: SkippedHook[]
}

/** What the session lets one source do. */
export interface Limits {
  isRule(text: string): boolean
  /** Why nothing may be posted there, if so. */
  refusalOf(url: string): string | undefined
}

const events = Object.keys(matchedOn) as HookEvent[]
/** What other agents call their guards, such as `BeforeTool`. Their input is not ours. */
const foreignGuard =
  /^(on.?)?((pre|before).*(tool|shell|bash|mcp|edit|write|read|command)|permission.?req)/i
const oneRule = '"if" must be one rule, as Tool or Tool(specifier)'

/** Reads the hooks in a settings file. A fault costs only the handler that has it. */
export function definitionsIn(settings: JsonObject, source: Source, limits: Limits): Definitions {
  const found: Definitions = { hooks: [], skipped: [] }
  const { origin } = source
  for (const written of hooksIn(settings)) {
    const name = written.event ?? ''
    const event = nameMeant(name, events)
    const unknown =
      neverFired[nameMeant(name, Object.keys(neverFired)) ?? ''] ??
      `There is no such event. There are: ${events.join(', ')}`
    const problem = written.problem ?? (event ? undefined : unknown)
    const meant = event ?? (foreignGuard.test(name) ? 'PreToolUse' : undefined)
    const hook = meant && hookOf({ ...written, problem }, meant, source, limits)
    const fault = hook ? hook.fault : problem
    const effect = hook && effectOfFault(hook)
    if (hook && (!fault || effect)) found.hooks.push(hook)
    if (!fault) continue
    const reason = effect ? `${fault}. ${effect}` : `${fault}.`
    found.skipped.push({ origin, ...(name && { event: name }), reason })
  }
  return found
}

/** What follows if a hook cannot run, as a sentence. Nothing, unless it was to check something. */
export function effectOfFault({ event, onFailure, ...hook }: Hook): string | undefined {
  if (hook.async || hook.asyncRewake || onFailure === 'continue') return undefined
  if (event !== 'UserPromptSubmit' && !isGuard(event)) return undefined
  const subject = isGuard(event) ? 'Each call that it would check' : 'A prompt'
  if (onFailure === 'block') return `${subject} is refused.`
  return `${subject} ${isGuard(event) ? 'asks' : 'is handed back'} instead.`
}

function hookOf(written: WrittenHook, event: HookEvent, source: Source, limits: Limits): Hook {
  const mistakes = [...written.mistakes]
  if (written.event !== event) mistakes.push(`its event is spelled ${event}`)
  const settings = settingsOf(written.handler, mistakes)
  const faultyIf = settings.if !== undefined && !limits.isRule(settings.if)
  if (faultyIf) mistakes.push(`${oneRule}, so it runs for every call, and allows none`)

  let fault = written.problem
  function attempt<Value>(read: () => Value, otherwise: Value): Value {
    try {
      return read()
    } catch (error) {
      fault ??= messageOf(error).replace(/\.$/, '')
      return otherwise
    }
  }
  const matcher = attempt(() => matcherText(written.matcher), '')
  const ofTools = matchedOn[event] === 'tool_name'
  const fit = attempt(() => matcherOf(matchedOn[event] ? matcher : '', ofTools), everything)
  const program = attempt<Program>(() => programOf(written.handler, mistakes), {
    type: 'command',
    command: '',
  })
  if (program.type === 'http') fault ??= limits.refusalOf(program.url)
  if (program.type === 'prompt' && unblockable.includes(event))
    fault ??= `A "prompt" handler can only object, and nothing can stop ${event}`
  if (settings.if !== undefined && !ofTools) fault ??= '"if" is only for events about a tool'
  if (faultyIf && !isGuard(event)) fault ??= oneRule

  const handler = { ...settings, ...program }
  const id = JSON.stringify([source.variables, source.agentType, event, matcher, handler, fault])
  return { ...handler, ...source, id, event, matcher, fit, faultyIf, fault, mistakes }
}
