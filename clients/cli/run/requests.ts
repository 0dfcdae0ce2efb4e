import { type JsonObject, messageOf, type Session } from 'taploop'
import { inOrder } from 'taploop/kit'
import type { PlanProposal } from 'taploop/plugins'
import { callIfPresent } from '../../common/actions.ts'
import type { Request } from '../../common/conversation/index.ts'
import { acceptancesOf, oneLine, staysInPlan } from '../../common/wording/index.ts'
import { say, sayQuoted } from '../io/print.ts'
import { isInstruction, question } from '../io/question.ts'
import { type Answer, answerRequests } from '../io/requests.ts'
import { askApproval } from './approvals.ts'
import { askUi } from './ui.ts'

/** Puts the session's requests to the person at the terminal, one at a time. */
export function askAtTerminal(session: Session): void {
  let shown: string | undefined
  async function ask(request: Request, signal: AbortSignal): Promise<Answer | undefined> {
    const asker = await subagentOf(session, request)
    if (signal.aborted) return undefined
    if (asker) say(`  ${asker}:`)
    if (request.id === shown) say('  After a closer look:', 'dim')
    shown = request.id
    if (request.type === 'approval') return askApproval(request, session.cwd, signal)
    return request.type === 'plan' ? askPlan(request, signal) : askUi(request, signal)
  }
  answerRequests(session, {
    ask: (request, signal) => inOrder(process.stdin, () => ask(request, signal)),
    onError: error => say(`No answer, which counts as no: ${oneLine(messageOf(error))}`, 'red'),
  })
}

/** Names the sub-agent that a request is from, if it is from one. */
async function subagentOf(session: Session, { agentId }: Request): Promise<string | undefined> {
  if (agentId === 'main') return undefined
  const running = await callIfPresent(session, 'subagent.list')
  const { description = agentId } = running?.find(each => each.agentId === agentId) ?? {}
  return `For the sub-agent ${JSON.stringify(oneLine(description, 80))}`
}

async function askPlan(proposal: PlanProposal, signal: AbortSignal): Promise<Answer | undefined> {
  sayQuoted(proposal.plan)
  const { mayAccept, mayAskFirst } = acceptancesOf(proposal)
  const offer = mayAccept ? `Go on in ${proposal.mode} mode? [y]es,` : staysInPlan
  const prompt = `  ${offer}${mayAskFirst ? ' [a]sk before edits,' : ''} [n]o, or say what to change: `
  const verdict = await question(prompt, line => verdictIn(line, proposal), signal)
  return verdict && ['plan.respond', verdict]
}

function verdictIn(line: string, proposal: PlanProposal): JsonObject | undefined {
  const { mayAccept, mayAskFirst } = acceptancesOf(proposal)
  if (mayAskFirst && /^a(sk)?$/i.test(line)) return { decision: 'accept', mode: 'default' }
  if (/^y(es)?$/i.test(line)) return mayAccept ? { decision: 'accept' } : undefined
  if (/^no?$/i.test(line)) return { decision: 'reject' }
  return isInstruction(line) ? { decision: 'revise', feedback: line } : undefined
}
