import type { Json, JsonObject } from 'taploop'
import { clip, type HookEvent, isObject, withoutTerminalControls } from 'taploop/kit'
import type { Exit } from './process.ts'
import { type Answer, isGuard } from './types.ts'

const maxChars = 10_000
const decisions = ['allow', 'ask', 'defer', 'deny'] as const
const noReason = 'The hook gave no reason.'
/** How Bash, Node and Python say that a part of a script is missing. */
const notFound = /: command not found$|MODULE_NOT_FOUND|^ModuleNotFoundError/m
const withPlainContext: readonly HookEvent[] = [
  'SessionStart',
  'UserPromptSubmit',
  'UserPromptExpansion',
]

/** Reads an exit code and output. Each field stands alone, so a mistake in one undoes no refusal. */
export function answerOf(event: HookEvent, { code, stdout, stderr }: Exit): Answer {
  const plain = code === 0 && withPlainContext.includes(event) ? { context: textIn(stdout) } : {}
  const said: Answer = stdout.startsWith('{')
    ? fromJson(event, stdout)
    : { ...plain, ...buried(stdout) }
  if (code === 2 && event === 'PermissionRequest')
    return said.decision ? said : { ...said, decision: 'ask', reason: textIn(stderr) }
  if (code === 2) return { ...said, block: textIn(stderr) ?? said.block ?? said.reason ?? noReason }
  // A script goes on without a program that it lacks, and then finds nothing wrong.
  const lacksProgram = notFound.test(stderr)
  if (code === 0 && !(lacksProgram && stdout === '')) return said
  const reason = `it exited with ${code}${stderr && `: ${textIn(stderr)}`}`
  if (lacksProgram || code === null || endedByShell(code))
    return { ...said, failure: { type: 'unfinished', reason } }
  return { ...said, failure: { type: stderr || said.failure ? 'error' : 'silent', reason } }
}

/** From `timeout`, for a program that cannot start, or for a signal. 128 is git's own. */
function endedByShell(code: number): boolean {
  return code >= 124 && code !== 128
}

function unreadable(reason: string): Answer {
  return { failure: { type: 'error', reason } }
}

/** The texts that several hooks gave for one field, as one. */
export function joined(
  answers: readonly Answer[],
  field: 'block' | 'stop' | 'context' | 'reason',
): string | undefined {
  return answers.flatMap(answer => answer[field] ?? []).join('\n\n') || undefined
}

/** An answer behind other text is not obeyed, since that text may quote a file or the call. */
function buried(stdout: string): Answer {
  const at = stdout.search(/^[ \t]*\{/m)
  const keys = /"(hookSpecificOutput|permissionDecision|decision|continue)"\s*:/
  if (at < 0 || !keys.test(stdout.slice(at))) return {}
  return unreadable('its JSON follows other output. Send that to standard error')
}

function fromJson(event: HookEvent, stdout: string): Answer {
  let json: JsonObject
  try {
    json = JSON.parse(stdout)
  } catch {
    return unreadable('its output starts with "{", and is not JSON')
  }
  const own = objectIn(json.hookSpecificOutput)
  const contexts = [own.additionalContext, own.initialUserMessage].flatMap(it => textIn(it) ?? [])
  const { updatedToolOutput: output } = own
  const words = [json.decision, own.decision, isGuard(event) && json.permissionDecision].map(wordIn)
  const misplaced = decisions.findLast(each => words.includes(each))
  const refuses = words.includes('block') || words.includes('deny')
  const reason = json.permissionDecisionReason ?? json.reason
  return {
    block: refuses ? (textIn(reason) ?? noReason) : undefined,
    mistake: misplaced && `"${misplaced}" is out of place. Write ${placeOf(event)}.`,
    stop: json.continue === false ? (textIn(json.stopReason) ?? noReason) : undefined,
    message: textIn(json.systemMessage),
    context: contexts.join('\n\n') || undefined,
    output: typeof output === 'string' ? output : JSON.stringify(output ?? undefined),
    ...(event === 'PermissionRequest' &&
      onRequest({ behavior: misplaced ?? null, ...objectIn(own.decision) })),
    ...(event === 'PreToolUse' &&
      decided(
        own.permissionDecision ?? (json.decision === 'approve' ? 'allow' : misplaced),
        own.permissionDecisionReason ?? reason,
        own.updatedInput,
      )),
  }
}

function placeOf(event: HookEvent): string {
  if (!isGuard(event)) return 'decision: "block", or no decision'
  return `it as hookSpecificOutput.${event === 'PreToolUse' ? 'permissionDecision' : 'decision.behavior'}`
}

function onRequest({ behavior, message, updatedInput, interrupt }: JsonObject): Answer {
  const stops = behavior === 'deny' && interrupt === true
  return {
    ...decided(behavior, message, updatedInput),
    ...(stops && { stop: textIn(message) ?? noReason }),
  }
}

function decided(given: Json | undefined, why: Json | undefined, input: Json | undefined): Answer {
  const word = wordIn(given)
  const decision = word === 'block' ? 'deny' : decisions.find(each => each === word)
  const reason = textIn(why)
  if (given && !decision) return unreadable(`its decision is none of ${decisions.join(', ')}`)
  if (isObject(input)) return { decision, reason, input }
  if (input === undefined || input === null) return { decision, reason }
  const { failure } = unreadable('its updatedInput is not an object')
  return { failure, reason, decision: decision === 'allow' ? undefined : decision }
}

function wordIn(value: Json | undefined): string | undefined {
  return typeof value === 'string' ? value.trim().toLowerCase() : undefined
}

function objectIn(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {}
}

/** A hook's words, fit to be shown. */
export function textIn(value: Json | undefined): string | undefined {
  return typeof value === 'string' && value.trim()
    ? clip(withoutTerminalControls(value), maxChars)
    : undefined
}
