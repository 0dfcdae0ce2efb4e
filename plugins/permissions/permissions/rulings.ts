import { fileURLToPath } from 'node:url'
import { type ActiveAgent, type Call, messageOf } from 'taploop'
import type { Operation, Ruling, ToolContext } from 'taploop/kit'
import { Judgement, type Policy } from './judgement.ts'
import { rulingBy } from './rules/match.ts'
import { lineRulings } from './shell/rulings.ts'

/** A tool is asked once about a call, so that every judgement is of what the person was shown. */
const operationsByCall = (): WeakMap<Call, readonly Operation[]> => new WeakMap()

/**
 * The rulings on a call that have the strictest outcome among them, each once. `wary` also puts
 * to the layers every file that a command may touch, and not only those that it surely does.
 */
export async function strictestRulings(
  policy: Policy,
  call: Call,
  agent: ActiveAgent,
  wary = false,
): Promise<Ruling[]> {
  const all = Judgement.begin(policy, call, agent).then(judgement => callRulings(judgement, wary))
  return strictestOf(all, agent)
}

/** The same for one operation that a running call has come upon. */
export function requestRulings(
  policy: Policy,
  operation: Operation,
  { call, agent }: ToolContext,
  wary = false,
): Promise<Ruling[]> {
  const judgement = Judgement.begin(policy, call, agent, { undeclared: true })
  return strictestOf(
    judgement.then(each => operationRulings(operation, each, wary)),
    agent,
  )
}

async function strictestOf(judging: Promise<Ruling[]>, agent: ActiveAgent): Promise<Ruling[]> {
  const all = await judging.catch((error): Ruling[] => {
    const reason = `What it would do could not be worked out: ${messageOf(error)}`
    return [{ outcome: 'deny', by: 'gate', name: 'permissions', reason }]
  })
  agent.signal.throwIfAborted()
  const outcome = ['deny', 'ask'].find(strict => all.some(each => each.outcome === strict))
  const deciding = all.filter(ruling => ruling.outcome === (outcome ?? 'allow'))
  if (deciding.length === 1) return deciding
  return [...new Map(deciding.map(ruling => [keyOf(ruling), ruling])).values()]
}

/** A glob can allow thousands of files for one reason, and one of them stands for all. */
function keyOf({ outcome, by, name, reason, rules, operation }: Ruling): string {
  const subject = outcome === 'allow' ? rules : operation
  return JSON.stringify([by, name, reason, operation?.kind, subject])
}

async function callRulings(judgement: Judgement, wary: boolean): Promise<Ruling[]> {
  const { call, agent } = judgement.context
  const tool = judgement.policy.tools.get(call.name, agent)
  const against = [call, ...judgement.parts].flatMap(
    each => judgement.rules.againstCall(each) ?? [],
  )
  const rule = against.find(({ outcome }) => outcome === 'deny') ?? against[0]
  if (rule?.outcome === 'deny') return [rulingBy(rule)]

  const rulings: Ruling[] = []
  if (tool?.operations) {
    const declared = agent.main.state(operationsByCall)
    const asPart = call.partOf ? tool.operationsAsPart?.(call.input) : undefined
    const operations = asPart ?? declared.get(call) ?? (await tool.operations(call.input, agent))
    declared.set(call, operations)
    for (const operation of operations)
      rulings.push(...(await operationRulings(operation, judgement, wary)))
  } else {
    const refusal = tool?.readOnly ? undefined : judgement.againstChange()
    rulings.push(refusal ?? undeclared(judgement))
  }
  if (rule && !rulings.some(({ name }) => name === rule.text)) rulings.unshift(rulingBy(rule))
  const reason = 'It does nothing that needs permission.'
  return rulings.length > 0
    ? rulings
    : [{ outcome: 'allow', by: 'gate', name: 'permissions', reason }]
}

function undeclared(judgement: Judgement): Ruling {
  const { toolRule, context } = judgement
  if (toolRule) return { outcome: 'allow', by: 'rule', name: toolRule.text }
  const { name } = context.call
  return judgement.byGate({ reason: `${name} does not say what it would do.`, rules: [name] })
}

/** The rulings on one operation, and on those that are found in it. */
export async function operationRulings(
  declared: Operation,
  judgement: Judgement,
  wary: boolean,
): Promise<Ruling[]> {
  if (declared.kind === 'shell') return lineRulings(declared, judgement, wary)
  const operation = { ...declared, allowedBy: judgement.toolRule }
  if (operation.kind === 'web' && URL.parse(operation.url)?.protocol === 'file:') {
    const read = { kind: 'read', path: fileURLToPath(operation.url) } as const
    return [...(await judgement.on(operation)), ...(await operationRulings(read, judgement, wary))]
  }
  if (operation.kind !== 'read' && operation.kind !== 'edit') return judgement.on(operation)
  const located = await judgement.policy.places.locate(operation.path)
  if (operation.kind === 'edit') return judgement.on({ ...operation, ...located })
  return judgement.on({ ...operation, ...located, reveals: 'contents' })
}
