import { EventEmitter, once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { client } from '@agentclientprotocol/sdk'
import { Ajv2020 } from 'ajv/dist/2020.js'
import { expect, onTestFinished } from 'vitest'
import { connect } from '../../../clients/cli/acp/agent.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { cleanEnvironment } from '../../support/programs.ts'
import { testServer } from '../../support/sample-task.ts'

const schemaPath = createRequire(import.meta.url).resolve(
  '@agentclientprotocol/sdk/schema/v1/schema.json',
)
const ajv = new Ajv2020({ strict: false, validateFormats: false, code: { optimize: false } })
ajv.addSchema({ $defs: JSON.parse(readFileSync(schemaPath, 'utf8')).$defs }, 'acp')
const definitions = {
  'session/update': 'SessionNotification',
  'session/request_permission': 'RequestPermissionRequest',
  'elicitation/create': 'CreateElicitationRequest',
}

export const select = optionId => ({ outcome: { outcome: 'selected', optionId } })
export const forms = { elicitation: { form: {} } }

/** A scripted server, and an environment whose settings name it as the model. */
export async function configured(steps, settings = {}, serverOptions = {}) {
  const server = await testServer(steps, serverOptions)
  const main = {
    provider: 'anthropic',
    model: 'test-model',
    baseUrl: server.baseUrls.anthropic,
    apiKey: 'dummy-key',
    contextWindow: 100_000,
    price: { input: 1, output: 2 },
  }
  const all = {
    models: { main, quick: { ...main, model: 'quick-model' } },
    'permission-shell': { analysis: false },
    ...settings,
  }
  const home = tempFolder({ 'settings.json': JSON.stringify(all) })
  return { server, home, env: cleanEnvironment({ TAPLOOP_HOME: home }) }
}

/**
 * The SDK's client on a stream. `answers` holds what it says to each permission request or form in
 * turn: an option's id, a whole response, or a function of the request. The SDK's own parser drops
 * what it cannot read, so each message is also held to the protocol's schema.
 */
export async function editorOn({ readable, writable }, { can = {}, fs } = {}) {
  const it = { updates: [], asked: [], answers: [], wire: [] }
  const news = new EventEmitter()
  const answer = async ({ params, signal }) => {
    it.asked.push(params)
    const next = it.answers.shift()
    news.emit('news')
    const given = typeof next === 'function' ? await next(params, signal) : next
    return typeof given === 'string' ? select(given) : given
  }
  const watch = new TransformStream({
    transform(message, controller) {
      it.wire.push(JSON.parse(JSON.stringify(message)))
      controller.enqueue(it.wire.at(-1))
    },
  })
  onTestFinished(() => {
    for (const { method, params } of it.wire.filter(({ method }) => method in definitions))
      expect(
        ajv.validate(`acp#/$defs/${definitions[method]}`, params),
        JSON.stringify(params),
      ).toBe(true)
  })
  const { agent } = client({ name: 'test' })
    .onNotification('session/update', ({ params: { sessionId, update } }) => {
      it.updates.push({ sessionId, ...update })
      news.emit('news')
    })
    .onRequest('session/request_permission', answer)
    .onRequest('elicitation/create', answer)
    .onRequest('fs/read_text_file', ({ params }) => fs.read(params))
    .onRequest('fs/write_text_file', ({ params }) => fs.write(params))
    .connect({ readable: readable.pipeThrough(watch), writable })

  it.request = (method, params) => agent.request(method, params)
  it.of = kind => it.updates.filter(({ sessionUpdate }) => sessionUpdate === kind)
  it.said = (kind = 'agent_message_chunk') =>
    it
      .of(kind)
      .map(({ content }) => content.text)
      .join('')
  /** Each tool call, with all of its updates applied. */
  it.calls = () =>
    it
      .of('tool_call')
      .map(({ toolCallId }) =>
        Object.assign({}, ...it.updates.filter(update => update.toolCallId === toolCallId)),
      )
  it.until = async holds => {
    while (!holds()) await once(news, 'news')
  }
  it.handle = (sessionId, cwd) => ({
    sessionId,
    cwd,
    prompt: async (...blocks) => {
      const prompt = blocks.map(text => (typeof text === 'string' ? { type: 'text', text } : text))
      return (await agent.request('session/prompt', { sessionId, prompt })).stopReason
    },
    cancel: () => agent.notify('session/cancel', { sessionId }),
    set: (configId, value) =>
      agent.request('session/set_config_option', { sessionId, configId, value }),
  })
  it.open = async (cwd = tempFolder(), mcpServers = []) => {
    const opened = await agent.request('session/new', { cwd, mcpServers })
    return { ...opened, ...it.handle(opened.sessionId, cwd) }
  }
  it.hello = await agent.request('initialize', { protocolVersion: 1, clientCapabilities: can })
  return it
}

/** An editor whose agent runs in this process. */
export function editorWith(env, { flags = {}, ...options } = {}) {
  const [up, down] = [new TransformStream(), new TransformStream()]
  const agent = connect({ readable: up.readable, writable: down.writable }, flags, env)
  onTestFinished(() => {
    agent.connection.close()
    return agent.closed
  })
  return editorOn({ readable: down.readable, writable: up.writable }, options)
}

/** Such an editor with a model that plays `steps`, and a session in a folder of `files`. */
export async function scene(steps, { files, settings, ...options } = {}) {
  const cwd = tempFolder(files)
  const setup = await configured(steps, settings)
  const editor = await editorWith(setup.env, options)
  const read = path => readFileSync(`${cwd}/${path}`, 'utf8')
  const sent = () => JSON.stringify(setup.server.requests.at(-1).body.messages)
  return { ...setup, cwd, editor, session: await editor.open(cwd), read, sent }
}
