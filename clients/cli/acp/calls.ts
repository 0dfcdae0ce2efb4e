import type { ToolCall } from '@agentclientprotocol/sdk'
import type { Call } from 'taploop'
import type { TranscriptEvent } from 'taploop/plugins'
import { displayOf, limits, oneLine, tail } from '../../common/wording/index.ts'
import { describeCall, describeResult } from './describe.ts'
import type { View } from './editor.ts'
import { fenced, paragraph } from './markdown.ts'

/** Each update replaces all of a call's content, so output is gathered for this long. */
const outputMs = 100

interface Open {
  output: string
  timer?: NodeJS.Timeout
}

/** The protocol wants ids that are unique in the session, and Taploop's are so in their agent. */
export function toolCallIdOf(agentId: string, callId: string): string {
  return agentId === 'main' ? callId : `${agentId}/${callId}`
}

/** Shows the calls of all agents of a session. */
export class Calls {
  readonly #view: Pick<View, 'show' | 'cwd'>
  /** Those that the editor knows of, and that have not ended. */
  readonly #open = new Map<string, Open>()
  /** What each running sub-agent was asked for. */
  readonly #agents = new Map<string, string>()

  constructor(view: Pick<View, 'show' | 'cwd'>) {
    this.#view = view
  }

  take(event: TranscriptEvent): void {
    const { agentId } = event
    switch (event.type) {
      case 'subagent.started':
        this.#agents.set(agentId, oneLine(event.description, 40))
        break
      case 'subagent.ended':
        this.#agents.delete(agentId)
        break
      case 'tool.started':
        if (!isPlan(event.call, agentId))
          this.show(agentId, {
            ...describeCall(event.call, this.#view.cwd, event.display),
            status: 'in_progress',
          })
        break
      case 'tool.output':
        this.#addOutput(toolCallIdOf(agentId, event.callId), event.text)
        break
      case 'tool.ended': {
        const { call, result, display } = event
        const id = toolCallIdOf(agentId, call.id)
        clearTimeout(this.#open.get(id)?.timer)
        if (this.#open.has(id) || result.status !== 'ok' || !isPlan(call, agentId))
          this.show(agentId, describeResult(call, result, this.#view.cwd, display))
        this.#open.delete(id)
      }
    }
  }

  /** Announces or updates one agent's call, and gives it as the editor has it. */
  show(agentId: string, described: ToolCall): ToolCall {
    const toolCallId = toolCallIdOf(agentId, described.toolCallId)
    const agent = this.#agents.get(agentId)
    const title = agent ? `${agent}: ${described.title}` : described.title
    const toolCall = { ...described, toolCallId, title }
    if (this.#open.has(toolCallId)) {
      this.#view.show({ sessionUpdate: 'tool_call_update', ...toolCall })
    } else {
      this.#open.set(toolCallId, { output: '' })
      this.#view.show({ sessionUpdate: 'tool_call', ...toolCall })
    }
    return toolCall
  }

  #addOutput(toolCallId: string, text: string): void {
    const open = this.#open.get(toolCallId)
    if (!open) return
    open.output = tail(open.output + text, limits.liveOutput)
    open.timer ??= setTimeout(() => {
      open.timer = undefined
      const content = [paragraph(fenced(open.output))]
      this.#view.show({ sessionUpdate: 'tool_call_update', toolCallId, content })
    }, outputMs)
  }
}

/** The main agent's todos are shown as the plan, and need no call beside that. */
function isPlan(call: Call, agentId: string): boolean {
  return displayOf(call).shownAs === 'Todos' && agentId === 'main'
}
