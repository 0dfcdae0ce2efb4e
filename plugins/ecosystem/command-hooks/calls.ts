import { isDeepStrictEqual } from 'node:util'
import {
  type ActiveAgent,
  type Call,
  type JsonObject,
  type Output,
  type SessionContext,
  TaploopError,
  textOf,
  textOutput,
} from 'taploop'
import type { Advice, Adviser, PermissionsService } from 'taploop/kit'
import {
  changedFilesOf,
  type HookEvent,
  partsOf,
  type Tool,
  Tools,
  untrustedSchemaProblem,
} from 'taploop/kit'
import { joined } from './answer.ts'
import { keepNote, type Runner } from './runner.ts'
import type { Answer, Fit, Hook } from './types.ts'

type Decision = Advice & { readonly endTurn?: boolean }

const withheld = '[The call ran. The turn ended before a hook saw its output, which is withheld.]'

/** What PreToolUse hooks decided, by the id of the call, from `prepareCall` to the gate. */
const decisions = (): Map<string, Decision> => new Map()

/** The events around a call. */
export function tapCalls(
  { hooks, use, signal }: SessionContext,
  runner: Runner,
  gate: PermissionsService | undefined,
): void {
  function fire(event: HookEvent, call: Call, agent: ActiveAgent, more = {}): Promise<Answer[]> {
    const context = { call, agent, signal: agent.signal }
    const matches = async (rule: string): Promise<boolean> => gate?.matches?.(rule, context) ?? true
    return runner.during(event, { ...fieldsOf(call), ...more }, agent, {
      admits: async ({ if: rule, faultyIf }, fit) =>
        (fit.type !== 'rules' || (await Promise.all(fit.rules.map(matches))).includes(true)) &&
        (rule === undefined || faultyIf || matches(rule)),
      mayAllow: async ({ if: rule, faultyIf }) =>
        rule === undefined || (!faultyIf && (await gate?.covers?.(rule, context)) === true),
    })
  }

  /** Hooks are written for one edit at a time, and so get the parts of a call in its place. */
  const hookedParts = (call: Call, agent: ActiveAgent): readonly Call[] =>
    partsOf(use(Tools).get(call.name, agent), call) ?? [call]

  // After `tools` has validated the input and made its paths absolute, so hooks see what would run.
  hooks.prepareCall.tap({ name: 'PreToolUse', stage: 'verify' }, async (call, agent) => {
    const tool = use(Tools).get(call.name, agent)
    if (!runner.has('PreToolUse') || tool?.parts) return undefined
    const answers = await fire('PreToolUse', call, agent)
    const input = answers.findLast(answer => answer.input)?.input ?? call.input
    const decision = decisionOf(answers, call.input, input)
    if (decision) agent.state(decisions).set(call.id, decision)
    if (!tool || input === call.input || decision?.outcome === 'deny') return undefined
    return { ...call, input: await prepared(tool, input, agent) }
  })

  hooks.guard.tap('PreToolUse', ({ id }, agent) => {
    const { outcome, reason, endTurn } = agent.state(decisions).get(id) ?? {}
    if (outcome === 'deny') return { deny: `Not run: a hook refused it.\n${reason}`, endTurn }
    if (outcome !== 'ask' || gate?.advise) return undefined
    return { deny: `Not run: it needs approval, and this engine asks nobody.\n${reason}` }
  })

  async function request(call: Call, agent: ActiveAgent): Promise<Decision | undefined> {
    const answers = await fire('PermissionRequest', call, agent, { permission_suggestions: [] })
    const input = answers.findLast(answer => answer.input)?.input ?? call.input
    const decision = decisionOf(answers, call.input, input)
    if (decision?.outcome !== 'allow' || isDeepStrictEqual(input, call.input)) return decision
    // The input is frozen by now, and the hook has not allowed it as it is.
    const reason = `A hook allows it only with this input: ${JSON.stringify(input)}`
    return { outcome: 'deny', reason }
  }

  const adviser: Adviser = {
    name: 'command-hooks',
    onCall: (call, agent) =>
      strictest(hookedParts(call, agent).map(({ id }) => agent.state(decisions).get(id))),
    async onAsk(call, agent) {
      const all: (Decision | undefined)[] = []
      for (const part of hookedParts(call, agent)) all.push(await request(part, agent))
      return strictest(all)
    },
  }
  gate?.advise?.(adviser, signal)

  hooks.idle.tap('forget-decisions', agent => agent.state(decisions).clear())

  // Inside the limit on results, so that a hook which redacts sees the whole output.
  hooks.tool.tap({ name: 'PostToolUse', stage: 'review' }, (next, agent) => {
    const interrupted = (call: Call): void => {
      const fields = { ...fieldsOf(call), error: 'The turn ended.', is_interrupt: true }
      // The turn is over, and with it the chance to judge an `if`.
      const admits = (hook: Hook, fit: Fit): boolean => !hook.if && fit.type !== 'rules'
      void runner.fire('PostToolUseFailure', fields, { agent, signal, admits })
    }
    return async call => {
      let output: Output | undefined
      try {
        output = await next(call)
      } finally {
        if (agent.signal.aborted && output?.status !== 'ok')
          for (const part of hookedParts(call, agent)) interrupted(part)
      }
      const event = output.status === 'ok' ? 'PostToolUse' : 'PostToolUseFailure'
      if (!runner.has(event) || (agent.signal.aborted && output.status !== 'ok')) return output
      const answers: Answer[] = []
      // One after the other, since two may format the same file.
      for (const part of hookedParts(call, agent)) {
        const file = changedFilesOf(output).find(({ path }) => path === part.input.file_path)
        const own = file ? { ...output, details: { diff: file.diff } } : output
        if (!file?.removed) answers.push(...(await fire(event, part, agent, outcomeOf(part, own))))
      }
      keepNote(agent, joined(answers, 'block'))
      // The hook that was cut short may be the one that takes secrets out.
      const unseen = event === 'PostToolUse' && answers.some(answer => answer.cutShort)
      const text = unseen ? withheld : answers.findLast(each => each.output !== undefined)?.output
      return text === undefined ? output : { ...output, ...textOutput(output.status, text) }
    }
  })
}

/** The decision on a call, from those on its parts. It is allowed only if every part is. */
function strictest(all: readonly (Decision | undefined)[]): Decision | undefined {
  const having = (outcome: string): Decision | undefined =>
    all.find(each => each?.outcome === outcome)
  return having('deny') ?? having('ask') ?? (all.includes(undefined) ? undefined : all[0])
}

/** The strictest decision. A hook allows only the input that it saw or wrote. */
function decisionOf(
  answers: readonly Answer[],
  seen: JsonObject,
  input: JsonObject,
): Decision | undefined {
  const saying = (word: Answer['decision']): Answer[] =>
    answers.filter(({ decision }) => decision === word)
  const [block, denying] = [joined(answers, 'block'), saying('deny')]
  if (block || denying.length > 0)
    return { outcome: 'deny', reason: block ?? joined(denying, 'reason') ?? 'A hook denies it.' }
  if (saying('defer').length > 0)
    return { outcome: 'deny', reason: 'A hook puts it off until later.', endTurn: true }
  if (saying('ask').length > 0)
    return { outcome: 'ask', reason: joined(saying('ask'), 'reason') ?? 'A hook asks about it.' }
  const allowing = saying('allow').filter(answer => isDeepStrictEqual(answer.input ?? seen, input))
  return allowing.length > 0 ? { outcome: 'allow', reason: joined(allowing, 'reason') } : undefined
}

async function prepared(tool: Tool, input: JsonObject, agent: ActiveAgent): Promise<JsonObject> {
  const problem = await untrustedSchemaProblem(tool.inputSchema, input, { signal: agent.signal })
  if (!problem) return (await tool.prepare?.(input, agent)) ?? input
  const message = `Not run: a hook's updatedInput does not fit ${tool.name}: ${problem}.`
  throw new TaploopError('invalid_input', message)
}

/** A call, as hooks are told of it. */
export function fieldsOf({ id, name, input }: Call): JsonObject {
  return { tool_name: name, tool_input: input, tool_use_id: id }
}

function outcomeOf({ name }: Call, output: Output): JsonObject {
  const text = textOf(output)
  if (output.status !== 'ok') return { error: text, is_interrupt: false }
  const streams = name === 'Bash' && { stdout: text, stderr: '' }
  return { tool_response: { ...output.details, ...streams, output: text } }
}
