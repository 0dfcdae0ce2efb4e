import { randomUUID } from 'node:crypto'
import type { Agent, Content, JsonObject, Message, Reply, SessionContext, Usage } from 'taploop'
import { messageOf, textOf } from 'taploop'
import { inOrder, outputFilesOf, redact, Workspace } from 'taploop/kit'

/** What an agent's file holds. */
const written = (): { path?: string; messages?: readonly Message[] } => ({})

/** A path in the session's own folder, which only its owner can enter, and which goes with it. */
export async function privatePath(agent: Agent, name: string): Promise<string> {
  const folder = await outputFilesOf(agent)?.folder()
  if (!folder) throw new Error('The session has no folder for files. It needs "output-files".')
  return `${folder}/${name}`
}

/** A session's conversations, as files in Claude Code's format. */
export class Transcripts {
  readonly #context: SessionContext
  /** So that a message is searched for secrets once, and keeps its id. */
  readonly #lines = new WeakMap<Message, string>()
  #hasWarned = false

  constructor(context: SessionContext) {
    this.#context = context
  }

  /** Brings an agent's file up to date, and gives its path. Empty if it cannot be written. */
  pathOf(agent: Agent): Promise<string> {
    return inOrder(this, () => this.#write(agent)).catch(error => {
      const message = `Hooks get no transcript_path: ${messageOf(error)}`
      if (!this.#hasWarned)
        agent.emit({ type: 'diagnostic', level: 'warning', code: 'hook_failed', message })
      this.#hasWarned = true
      return ''
    })
  }

  async #write(agent: Agent): Promise<string> {
    const path = await privatePath(agent, `${agent.parentId ? agent.id : 'transcript'}.jsonl`)
    const [last, { messages }] = [agent.state(written), agent]
    if (last.path === path && last.messages === messages) return path
    const text = messages.map(message => this.#linesOf(message, agent)).join('')
    await this.#context.use(Workspace).write(path, Buffer.from(text), 0o600)
    Object.assign(last, { path, messages })
    return path
  }

  #linesOf(message: Message, agent: Agent): string {
    const known = this.#lines.get(message)
    if (known !== undefined) return known
    const shared = {
      sessionId: this.#context.session.id,
      cwd: this.#context.use(Workspace).root,
      isSidechain: Boolean(agent.parentId),
      timestamp: new Date().toISOString(),
    }
    const lines = recordsOf(redact(agent, message))
      .map(record => `${JSON.stringify({ ...record, uuid: randomUUID(), ...shared })}\n`)
      .join('')
    this.#lines.set(message, lines)
    return lines
  }
}

/** Scripts expect a line for each part of a reply and each result, and a prompt as a plain text. */
export function recordsOf(message: Message): JsonObject[] {
  const user = (content: JsonObject[] | string, more = {}): JsonObject => ({
    ...{ type: 'user', message: { role: 'user', content } },
    ...more,
  })
  if (message.role === 'user')
    return [user(wordsOf(message.content), message.source && { isMeta: true })]
  if (message.role === 'tool')
    return message.results.map(({ callId, status, content }) => {
      const result = { tool_use_id: callId, content: wordsOf(content), is_error: status !== 'ok' }
      return user([{ type: 'tool_result', ...result }])
    })
  const reply = {
    ...{ id: `msg_${randomUUID()}`, role: 'assistant', model: message.origin?.model },
    stop_reason: message.content.some(({ type }) => type === 'call') ? 'tool_use' : 'end_turn',
    usage: message.usage && usageFields(message.usage),
  }
  return message.content.map(part => ({
    type: 'assistant',
    message: { ...reply, content: [blockOf(part)] },
  }))
}

/** Usage under the names of Anthropic's API. */
export function usageFields(usage: Usage): JsonObject {
  return {
    input_tokens: usage.inputTokens,
    cache_read_input_tokens: usage.cacheReadTokens,
    cache_creation_input_tokens: usage.cacheWriteTokens,
    output_tokens: usage.outputTokens,
  }
}

function blockOf(part: Reply['content'][number]): JsonObject {
  if (part.type === 'text') return { type: 'text', text: part.text }
  if (part.type === 'reasoning') return { type: 'thinking', thinking: part.text }
  return { type: 'tool_use', id: part.id, name: part.name, input: part.input }
}

function wordsOf(content: readonly Content[]): string {
  return textOf({ content }) + (content.some(({ type }) => type === 'image') ? '\n[Image]' : '')
}
