// What the harness knows of each engine. The measured process imports only the file of its
// name, whose `start(job)` gives `{ open(options, onDelta), close? }`. A session is
// `{ send, close? }`.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { manifestOf, peers, root } from '../harness/install.mjs'
import { protocols } from '../model/protocols.mjs'
import { baseUrlOf, mainModel, model } from '../model/work.mjs'
import { verifyLogs } from './taploop-log.mjs'

const installed = (folder, ...names) => names.map(name => join(folder, 'node_modules', name))
const [piFolder] = installed(peers, '@earendil-works/pi-coding-agent')
const binOf = (folder, name) => join(folder, manifestOf(folder).bin[name])

function save(folder, name, value) {
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, name), JSON.stringify(value))
}

const taploop = {
  name: 'taploop',
  packages: [root],
  tools: {
    read: file_path => ({ name: 'Read', input: { file_path } }),
    write: (file_path, content) => ({ name: 'Write', input: { file_path, content } }),
    edit: (file_path, old_string, new_string) => ({
      name: 'Edit',
      input: { file_path, old_string, new_string },
    }),
    bash: command => ({ name: 'Bash', input: { command } }),
  },
  configure(job) {
    save(job.home, 'settings.json', { models: { main: mainModel(job) } })
    return { TAPLOOP_HOME: job.home }
  },
  cli: task => [binOf(root, 'taploop'), 'run', task],
  verify: verifyLogs,
}

const piApis = {
  anthropic: 'anthropic-messages',
  openai: 'openai-responses',
  'openai-compatible': 'openai-completions',
}

const pi = {
  name: 'pi',
  peer: true,
  packages: [piFolder],
  tools: {
    read: path => ({ name: 'read', input: { path } }),
    write: (path, content) => ({ name: 'write', input: { path, content } }),
    edit: (path, oldText, newText) => ({
      name: 'edit',
      input: { path, edits: [{ oldText, newText }] },
    }),
    bash: command => ({ name: 'bash', input: { command } }),
  },
  configure(job) {
    const { apiKey, ...entry } = model
    const bench = { baseUrl: baseUrlOf(job), api: piApis[job.protocol], apiKey, models: [entry] }
    save(job.home, 'models.json', { providers: { bench } })
    return { PI_CODING_AGENT_DIR: job.home, PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1' }
  },
  cli: task => [binOf(piFolder, 'pi'), '-p', '--no-session', '--model', `bench/${model.id}`, task],
}

const loop = { protocol: 'anthropic', tools: taploop.tools }

export const engines = [
  ...[taploop, pi].flatMap(engine =>
    Object.keys(protocols).map(protocol => ({
      ...engine,
      protocol,
      id: `${engine.name}:${protocol}`,
    })),
  ),
  { ...loop, name: 'ai', peer: true, packages: installed(peers, 'ai', '@ai-sdk/anthropic') },
  { ...loop, name: 'sdk', packages: installed(root, '@anthropic-ai/sdk') },
  { ...loop, name: 'floor', packages: [] },
].map(engine => ({ id: engine.name, ...engine }))

/** Without a list, every engine is meant. */
export const isNamed = ({ id, name }, list) => !list || list.includes(id) || list.includes(name)
