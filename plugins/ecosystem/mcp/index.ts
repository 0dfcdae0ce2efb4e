import { abortable, textOf } from 'taploop'
import {
  AccessLimit,
  Commands,
  configurable,
  HostProxy,
  McpServers,
  Models,
  Settings,
  sessionProxy,
  Tools,
  Ui,
  Workspace,
} from 'taploop/kit'
import { checkAbsolute } from 'taploop/kit/workspace'
import { declaredForClaudeCode } from './claude-code.ts'
import { mcpActions, mcpCommand, sessionServers } from './controls.ts'
import { declaredIn, duration } from './entry.ts'
import { declaredInFiles } from './files.ts'
import { holdToolList, listedTools } from './listing.ts'
import { Names, prefixOf } from './names.ts'
import { Pool } from './pool.ts'
import { Servers } from './servers.ts'
import type { McpOptions } from './types.ts'

export type { McpOptions } from './types.ts'

/** Connects to MCP servers, and offers their tools, resources and prompts. */
export const mcp = configurable<McpOptions, Pool>({
  name: 'mcp',
  properties: {
    servers: { type: 'object', additionalProperties: { type: 'object' } },
    home: { type: 'string' },
    userHome: { type: 'string' },
    fromClaudeCode: { type: 'boolean' },
    startTimeoutMs: { ...duration, maximum: 3_600_000 },
    waitMs: { ...duration, minimum: 0 },
    callTimeoutMs: duration,
    windowShare: { type: 'number', minimum: 0, maximum: 1 },
    redirectUrl: { type: 'string', pattern: '^[a-z][\\w+.-]*:/' },
  },
  create: options => ({
    provides: [McpServers],
    needs: [Workspace, Tools],
    uses: [AccessLimit, Commands, HostProxy, Models, Settings, Ui],
    state: [listedTools],
    commands: [mcpCommand],
    actions: mcpActions,
    check: () => checkAbsolute('mcp', { home: options.home, userHome: options.userHome }),
    setup: () => new Pool(options),
    apply({ hooks, use, optional, provide, session, agent }, pool) {
      const { home, waitMs = 10_000, callTimeoutMs = 300_000, windowShare = 0.1 } = options
      const workspace = use(Workspace)
      const tools = use(Tools)
      /** Made on first use, which most sessions never come to. */
      let made: Servers | undefined
      let isOpen = false
      function servers(): Servers {
        if (made) return made
        made = new Servers({
          agent,
          pool,
          tools,
          workspace,
          callTimeoutMs,
          maySignIn: () => optional(AccessLimit)?.allows('admin') ?? true,
          names: { tool: new Names(), prompt: new Names() },
          trusted: session.trusted,
          confined: optional(AccessLimit)?.confined ?? false,
          proxyVariables: sessionProxy(optional),
          interactive: session.interactive,
          ui: () => optional(Ui),
          settings: optional(Settings),
          commands: () => optional(Commands),
        })
        if (isOpen) made.open()
        return made
      }

      provide(McpServers, {
        add: (settings, { path, scope, bundle }) =>
          servers().add(declaredIn(settings, { origin: path, scope, bundle })),
      })
      sessionServers.set(agent, servers)

      hooks.open.tap('start', async () => {
        const declared = [
          ...(await declaredForClaudeCode(workspace, options, agent)),
          ...(await declaredInFiles(workspace, home)),
          ...declaredIn(options.servers ?? {}, { origin: 'options', scope: 'options' }),
        ]
        if (declared.length > 0) servers().add(declared)
        isOpen = true
        made?.open()
      })

      // A prompt is a command only once its server has listed it.
      hooks.input.tap({ name: 'await-prompts', stage: 'first' }, input => {
        const server = made?.running.find(({ name }) =>
          textOf(input).startsWith(`/${prefixOf(name)}`),
        )
        return server && abortable(server.connection.settled(), input.signal).catch(() => {})
      })

      holdToolList(hooks, {
        servers,
        inUse: () => Boolean(made?.running.length),
        tools,
        waitMs,
        async budget({ signal, traits }) {
          const models = optional(Models)
          const { model } = traits as { readonly model?: string }
          const window = models?.get(model) ? await models.contextWindow(model, signal) : 128_000
          return window * windowShare
        },
      })

      hooks.close.tap('disconnect', () => {
        isOpen = false
        return made?.close()
      })
    },
  }),
})
