// An MCP server on stdio. Its argument says what it lists and how it misbehaves.
import { appendFileSync, writeSync } from 'node:fs'
import { createInterface } from 'node:readline'

const behaviour = JSON.parse(process.argv[2])
const { tools = ['echo'], pageSize = 1000, log, quirk, padding = 0, instructions } = behaviour
const record = line => log && appendFileSync(log, `${line}\n`)
const send = message => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
const say = text => ({ content: [{ type: 'text', text }] })
const describe = name => ({ name, description: name + '.'.repeat(padding), inputSchema: {} })

let listError
/** The call that waits for the answer to `ask`. */
let asking

const calls = {
  die: () => process.exit(3),
  reply: input => input,
  flood: ({ size }) => say('x'.repeat(size)),
  where: () => say(JSON.stringify({ env: process.env, cwd: process.cwd(), args: process.argv })),
  hang: (_input, { progressToken }) =>
    void send({
      method: 'notifications/progress',
      params: { progressToken, progress: 1, total: 2 },
    }),
  ask: request => void send({ id: 'asked', ...request }),
  refuse: error => ({ error }),
  grow({ name = 'grown', busy }) {
    tools.push(name)
    listError = busy && { code: -32603, message: 'busy' }
    send({ method: 'notifications/tools/list_changed' })
    return say('grew')
  },
}
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {}, ...(quirk === 'rich' && { prompts: {}, resources: {} }) },
    instructions,
    serverInfo: { name: 'test', version: '1' },
  }),
  'notifications/initialized': () => void (quirk === 'exit' && process.exit(1)),
  'notifications/cancelled': () => void record('cancelled'),
  'tools/list'({ cursor = 0 }) {
    record('list')
    if (listError) return { error: listError }
    const end = Number(cursor) + pageSize
    const page = tools.slice(Number(cursor), end).map(tool => (tool.name ? tool : describe(tool)))
    const next = { stuck: '1', endless: String(end) }[quirk]
    return { tools: page, nextCursor: next ?? (end < tools.length ? String(end) : undefined) }
  },
  'tools/call'({ name, arguments: input, _meta }) {
    record(`call ${name}`)
    return calls[name] ? calls[name](input, _meta) : say(`${name} ${JSON.stringify(input)}`)
  },
  'prompts/list': () => ({
    prompts: [{ name: 'greet', arguments: [{ name: 'who', required: true }, { name: 'how' }] }],
  }),
  'prompts/get': params => ({
    messages: [{ role: 'user', content: { type: 'text', text: JSON.stringify(params.arguments) } }],
  }),
  'resources/list': () => ({ resources: [{ uri: 'note://1', name: 'one' }] }),
  'resources/templates/list': () => ({ resourceTemplates: [] }),
  'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'the note' }] }),
}

record(`pid ${process.pid}`)
if (quirk === 'noisy') {
  process.stderr.write(`${'e'.repeat(1_000_000)}last words`)
  writeSync(1, 'Listening!\n')
}
if (quirk === 'stubborn') {
  process.on('SIGTERM', () => {})
  setInterval(() => {}, 1000)
}
for await (const line of createInterface(process.stdin)) {
  const { id, method, params = {}, ...answer } = JSON.parse(line)
  if (id === 'asked') {
    send({ id: asking, result: say(JSON.stringify(answer.result ?? answer.error)) })
    continue
  }
  if (params.name === 'ask') asking = id
  const result = quirk === 'mute' ? undefined : methods[method](params)
  if (result) send(result.error ? { id, error: result.error } : { id, result })
}
