import { type Agent, type JsonObject, TaploopError } from 'taploop'
import type { Command, McpServerInfo } from 'taploop/kit'
import { defineAction, defineSessionValue, objectSchema } from 'taploop/kit'
import type { Connection } from './connection.ts'
import { serverName } from './names.ts'
import type { Servers } from './servers.ts'

const text = { type: 'string', minLength: 1 }
const all = (fields: JsonObject, optional?: JsonObject): JsonObject =>
  objectSchema({ ...fields, ...optional }, ...Object.keys(fields))
const schemas = {
  list: objectSchema({ wait: { type: 'boolean' } }),
  add: all({ name: text, server: { type: 'object' } }),
  named: all({ name: text }),
  authorize: all({ name: text, code: text, state: text }, { iss: text }),
}

/** Gives a session's servers, which are made on first use. */
export const sessionServers = defineSessionValue<() => Servers>()

const serversOf = (agent: Agent): Servers => sessionServers.of(agent)()

async function after(
  agent: Agent,
  name: string,
  work: (connection: Connection) => Promise<void>,
): Promise<McpServerInfo> {
  const server = serversOf(agent).named(serverName(name))
  await work(server.connection)
  return server.info
}

const list = defineAction({
  name: 'mcp.list',
  description: 'List the servers, each with its state and tools.',
  access: 'read',
  schema: schemas.list,
  async run({ wait }, agent) {
    if (wait) await serversOf(agent).started()
    return serversOf(agent).list()
  },
})

const add = defineAction({
  name: 'mcp.add',
  description: 'Add a server to this session, or replace one.',
  access: 'admin',
  schema: schemas.add,
  run({ name, server }, agent) {
    serversOf(agent).replace({
      name: serverName(name),
      entry: server,
      origin: 'mcp.add',
      scope: 'session',
    })
    return after(agent, name, connection => connection.started)
  },
})

const remove = defineAction({
  name: 'mcp.remove',
  description: 'Take a server out of this session.',
  access: 'use',
  schema: schemas.named,
  run: ({ name }, agent) => serversOf(agent).remove(serverName(name)),
})

const reconnect = defineAction({
  name: 'mcp.reconnect',
  description: 'Start a server again, or connect to it again.',
  access: 'admin',
  schema: schemas.named,
  run: ({ name }, agent) => after(agent, name, connection => connection.reconnect()),
})

const authorize = defineAction({
  name: 'mcp.authorize',
  description: 'Finish signing in to a server.',
  access: 'admin',
  schema: schemas.authorize,
  run: ({ name, ...end }, agent) => after(agent, name, connection => connection.authorize(end)),
})

/** The actions by which a client inspects and changes a session's servers. */
export const mcpActions = [list, add, remove, reconnect, authorize]

const argumentHint = '[reconnect NAME | login NAME URL]'

/** `/mcp`. */
export const mcpCommand: Command = {
  name: 'mcp',
  description: 'Show the MCP servers, reconnect one, or finish a sign-in.',
  access: args => (args === '' ? 'read' : 'admin'),
  argumentHint,
  withoutAdmin: { description: 'Show the MCP servers.' },
  async run(args, agent) {
    const [verb, name, url = ''] = args.split(/\s+/)
    if (verb === 'reconnect' && name) await serversOf(agent).named(name).connection.reconnect()
    else if (verb === 'login' && name && URL.canParse(url))
      await serversOf(agent).named(name).connection.redirected(new URL(url).searchParams)
    else if (verb) throw new TaploopError('invalid_input', `Usage: /mcp ${argumentHint}`)
    return serversOf(agent).list().map(describe).join('\n') || 'No MCP server is configured.'
  },
}

function describe(server: McpServerInfo): string {
  const { name, origin, state, tools, errors, stderr, authorizationUrl: url } = server
  const lines = [`${name}: ${state}, ${tools.length} tools (${origin})`, ...errors]
  if (state !== 'connected' && stderr) lines.push(...stderr.trim().split('\n').slice(-5))
  if (url)
    lines.push(
      `Open ${url}`,
      `If you end at a page that does not load, send: /mcp login ${name} <its address>`,
    )
  return lines.join('\n  ')
}
