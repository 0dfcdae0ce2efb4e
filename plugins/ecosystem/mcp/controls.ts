import { type JsonObject, TaploopError } from 'taploop'
import type { Actions, Command, McpServerInfo } from 'taploop/kit'
import type { Connection } from './connection.ts'
import { serverName } from './names.ts'
import type { Servers } from './servers.ts'

type Named = { readonly name: string }

const text = { type: 'string', minLength: 1 }
const all = (properties: JsonObject): JsonObject => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
})
const schemas = {
  list: { ...all({ wait: { type: 'boolean' } }), required: [] },
  add: all({ name: text, server: { type: 'object' } }),
  named: all({ name: text }),
  authorize: all({ name: text, code: text, state: text }),
}

/** The actions by which a client inspects and changes a session's servers. */
export function mcpActions(servers: () => Servers): Actions {
  return add => {
    const after = async (name: string, work: (connection: Connection) => Promise<void>) => {
      const server = servers().named(serverName(name))
      await work(server.connection)
      return server.info
    }
    add<{ readonly wait?: boolean }>({
      name: 'mcp.list',
      description: 'List the servers, each with its state and tools.',
      access: 'read',
      schema: schemas.list,
      async run({ wait }) {
        if (wait) await servers().started()
        return servers().list()
      },
    })
    add<Named & { readonly server: JsonObject }>({
      name: 'mcp.add',
      description: 'Add a server to this session, or replace one.',
      access: 'admin',
      schema: schemas.add,
      run({ name, server }) {
        servers().replace({
          name: serverName(name),
          entry: server,
          origin: 'mcp.add',
          scope: 'session',
        })
        return after(name, connection => connection.started)
      },
    })
    add<Named>({
      name: 'mcp.remove',
      description: 'Take a server out of this session.',
      access: 'use',
      schema: schemas.named,
      run: ({ name }) => servers().remove(serverName(name)),
    })
    add<Named>({
      name: 'mcp.reconnect',
      description: 'Start a server again, or connect to it again.',
      access: 'admin',
      schema: schemas.named,
      run: ({ name }) => after(name, connection => connection.reconnect()),
    })
    add<Named & { readonly code: string; readonly state: string }>({
      name: 'mcp.authorize',
      description: 'Finish signing in to a server.',
      access: 'admin',
      schema: schemas.authorize,
      run: ({ name, code, state }) => after(name, connection => connection.authorize(code, state)),
    })
  }
}

/** `/mcp`. */
export function mcpCommand(servers: () => Servers): Command {
  const argumentHint = '[reconnect NAME | login NAME URL]'
  return {
    name: 'mcp',
    description: 'Show the MCP servers, reconnect one, or finish a sign-in.',
    access: args => (args === '' ? 'read' : 'admin'),
    argumentHint,
    async run(args) {
      const [verb, name, url = ''] = args.split(/\s+/)
      if (verb === 'reconnect' && name) await servers().named(name).connection.reconnect()
      else if (verb === 'login' && name && URL.canParse(url)) {
        const { code = '', state = '' } = Object.fromEntries(new URL(url).searchParams)
        await servers().named(name).connection.authorize(code, state)
      } else if (verb) throw new TaploopError('invalid_input', `Usage: /mcp ${argumentHint}`)
      return servers().list().map(describe).join('\n') || 'No MCP server is configured.'
    },
  }
}

function describe(server: McpServerInfo): string {
  const { name, origin, state, tools, errors, stderr, authorizationUrl: url } = server
  const lines = [`${name}: ${state}, ${tools.length} tools (${origin})`, ...errors]
  if (state !== 'connected' && stderr) lines.push(...stderr.trim().split('\n').slice(-5))
  if (url) lines.push(`Open ${url}`, `Then send: /mcp login ${name} <the address that you end at>`)
  return lines.join('\n  ')
}
