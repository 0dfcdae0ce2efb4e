// An MCP server that answers at once, so that it adds little to a call. As a program it serves stdio.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { createInterface } from 'node:readline'
import { json } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { linesOf, times } from '../model/work.mjs'

export const program = fileURLToPath(import.meta.url)
export const toolsPerServer = 30

/** Every third has a nested model under `$defs`, as Python's SDK writes it. */
function toolOf(number, server) {
  const about = `Looks up a record of kind ${number} in ${server}. `
  const text = { type: 'string', description: about }
  const properties = { id: { type: 'integer', minimum: 0 }, query: text, page: text, sort: text }
  const nested = number % 3 === 0 && {
    properties: { ...properties, filter: { $ref: '#/$defs/Filter' } },
    $defs: { Filter: { type: 'object', properties: { kind: { const: 'record' }, owner: text } } },
  }
  const inputSchema = { type: 'object', properties, required: ['id'], ...nested }
  return { name: `find_${number}`, description: about.repeat(5), inputSchema }
}

const methods = {
  initialize: ({ protocolVersion }, name) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name, version: '1.0.0' },
  }),
  'tools/list': (_params, name) => ({ tools: times(toolsPerServer, each => toolOf(each, name)) }),
  'tools/call': ({ arguments: { id } }) => ({
    content: [{ type: 'text', text: linesOf(id).join('\n') }],
  }),
}

function answer({ id, method, params }, name) {
  const result = methods[method]?.(params, name)
  const outcome = result ? { result } : { error: { code: -32601, message: 'Method not found' } }
  return id === undefined ? '' : `${JSON.stringify({ jsonrpc: '2.0', id, ...outcome })}\n`
}

/** Each path is another server. */
export async function serveHttp() {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end()
    const body = answer(await json(request), request.url.slice(1))
    response.writeHead(body ? 200 : 202, { 'content-type': 'application/json' }).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return server
}

if (process.argv[1] === program)
  for await (const line of createInterface(process.stdin))
    process.stdout.write(answer(JSON.parse(line), process.argv[2]))
