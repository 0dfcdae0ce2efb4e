import type { Json, JsonObject } from 'taploop'
import { isObject } from 'taploop/kit'
import { keyOf } from './markdown/front-matter.ts'

/** One handler in a file of hooks, wherever it was written. Its fields are not checked yet. */
export interface WrittenHook {
  /** As it is spelled. Absent if the `hooks` key holds something that names no event. */
  readonly event?: string
  readonly matcher?: Json
  readonly handler: JsonObject
  /** What is out of place, although its meaning is plain. */
  readonly mistakes: readonly string[]
  /** Why no handler could be found here. */
  readonly problem?: string
}

const handlerKeys = [
  ...['type', 'command', 'args', 'shell', 'timeout', 'if'],
  ...['async', 'asyncRewake', 'once', 'statusMessage', 'onFailure'],
  ...['url', 'headers', 'allowedEnvVars', 'prompt', 'model', 'continueOnBlock'],
]
const spellings = new Map([...handlerKeys, 'hooks', 'matcher'].map(key => [keyOf(key), key]))
/** What people write where JSON has no comments. */
const annotation = /^(description|name|id|comment|note)$|^[_$/#]/
const guardEvent = /PreToolUse|PermissionRequest/i
const maxDepth = 3

/**
 * Every handler in `{ hooks: { Event: [{ matcher, hooks: [handler] }] } }`, also if a level is
 * missing. Whatever runs hooks and whatever shows them before an install must find the same ones.
 */
export function hooksIn(settings: JsonObject): WrittenHook[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (keyOf(key) === 'hooks') return inEvents(value)
    if (guardEvent.exec(key)?.[0] !== key) return []
    return inGroups(value, { event: key, mistakes: [`"${key}" belongs inside "hooks"`] }, 0)
  })
}

function inEvents(events: Json | undefined): WrittenHook[] {
  if (!isObject(events)) {
    const event = guardEvent.exec(JSON.stringify(events ?? null))?.[0]
    return [{ event, handler: {}, mistakes: [], problem: '"hooks" must be { Event: [ … ] }' }]
  }
  return Object.entries(events).flatMap(([event, groups]) => {
    if (annotation.test(event)) return []
    return event === 'hooks' ? inEvents(groups) : inGroups(groups, { event, mistakes: [] }, 0)
  })
}

function inGroups(
  given: Json | undefined,
  outer: Omit<WrittenHook, 'handler'>,
  depth: number,
): WrittenHook[] {
  return [given ?? []].flat().flatMap((item): WrittenHook[] => {
    const written = typeof item === 'string' ? { command: item } : item
    if (!isObject(written) || depth > maxDepth)
      return [{ ...outer, handler: {}, problem: 'It must be a list of { matcher, hooks }' }]
    const { hooks, matcher = outer.matcher, ...handler } = respelled(written)
    const known = hooks === undefined ? handlerKeys : []
    const mistakes = [
      ...outer.mistakes,
      ...Object.keys(handler)
        .filter(key => !known.includes(key) && !annotation.test(key))
        .map(key => `"${key}" has no effect there`),
    ]
    if (hooks !== undefined) return inGroups(hooks, { ...outer, matcher, mistakes }, depth + 1)
    if (depth === 0) mistakes.push('its handler belongs in a list: { matcher, hooks: [ … ] }')
    return [{ ...outer, matcher, handler, mistakes }]
  })
}

function respelled(written: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(written).map(([key, value]) => [spellings.get(keyOf(key)) ?? key, value]),
  )
}
