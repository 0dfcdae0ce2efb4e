import { type JsonObject, messageOf, type TaploopError, textOutput } from 'taploop'
import { clip, head, type Tool } from 'taploop/kit'
import { schemaOf } from './input-schema.ts'
import type { Name } from './names.ts'
import { blocksOf, contentOf } from './output.ts'
import type { CallOptions, Listed } from './types.ts'

/** A server, to those who send it requests. */
export interface Peer {
  readonly name: string
  request(method: string, params: JsonObject, options: CallOptions): Promise<JsonObject>
}

/** A server's tool. It is never `readOnly`: that would be the server's word against the gate. */
export function toolOf(server: Peer, listed: Listed, name: Name): Tool {
  if ((listed.execution as JsonObject | undefined)?.taskSupport === 'required')
    throw new Error('It runs only as an MCP task, which Taploop does not support.')
  return {
    name: name.full,
    description: clip(String(listed.description || listed.title || listed.name), 4000),
    inputSchema: schemaOf(listed),
    operations: () => [{ kind: 'mcp', server: server.name, tool: name.short }],
    async run(input, { call, agent, signal }) {
      const onProgress = (text: string): void =>
        agent.emit({ type: 'tool.output', callId: call.id, text: `${head(text, 1000)}\n` })
      try {
        const params = { name: listed.name, arguments: input }
        const result = await server.request('tools/call', params, { signal, onProgress })
        const content = await contentOf(blocksOf(result), agent)
        return { status: result.isError ? 'error' : 'ok', content }
      } catch (error) {
        if ((error as TaploopError)?.code !== 'mcp_unanswered') throw error
        const text = `${server.name} gave no result: ${messageOf(error)}\nThe call may have run. Check before you repeat it.`
        return textOutput('unknown', text)
      }
    },
  }
}
