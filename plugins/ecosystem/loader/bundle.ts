import { createHash } from 'node:crypto'
import { mkdir, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { definePlugin, type JsonObject, type Plugin, type Service } from 'taploop'
import {
  AgentFiles,
  CommandFiles,
  CommandHooks,
  LanguageServers,
  McpServers,
  type Origin,
  Shell,
  Skills,
  Workspace,
} from 'taploop/kit'
import { Faults } from './faults.ts'
import { type Found, labelOf } from './folders.ts'
import type { Contents } from './manifest.ts'
import { configure } from './user-config.ts'

/** The plugin that hands a bundle's parts to the services that read them. */
export function bundlePlugin(
  contents: Contents,
  found: Found,
  home?: string,
  options?: JsonObject,
): Plugin {
  const { secrets, missing, variables: configured } = configure(contents.userConfig, options)
  const scope = found.origin === 'project' ? 'project' : 'user'
  const { name, root, skills, commands, agents, hooks, servers, languageServers, bin, unused } =
    contents
  return definePlugin<string>({
    name: `bundle:${name}`,
    needs: [Faults],
    uses: [
      Workspace,
      Skills,
      CommandFiles,
      AgentFiles,
      CommandHooks,
      McpServers,
      LanguageServers,
      Shell,
    ],
    async setup({ onClose }) {
      // A project cannot reach the data of a user's bundle by taking its name.
      const place = createHash('sha256').update(root).digest('hex').slice(0, 16)
      if (home) return join(home, 'plugin-data', scope === 'user' ? name : `${name}@${place}`)
      const temporary = await mkdtemp(join(tmpdir(), 'taploop-bundle-'))
      onClose(() => rm(temporary, { recursive: true, force: true }))
      return temporary
    },
    async apply({ use, optional, session, agent }, data) {
      const report = (level: 'info' | 'warning', code: string, words: string): void =>
        agent.emit({ type: 'diagnostic', level, code, message: `The bundle ${root} ${words}` })
      function registry<Value>(service: Service<Value>): Value | undefined {
        const given = optional(service)
        if (!given)
          report(
            'warning',
            'bundle_part_skipped',
            `needs the service "${service.name}" for a part, which is skipped. ${service.hint}`,
          )
        return given
      }
      const project = optional(Workspace)?.root ?? session.cwd
      const variables = {
        ...configured,
        CLAUDE_PLUGIN_ROOT: root,
        CLAUDE_PLUGIN_DATA: data,
        ...(project && { CLAUDE_PROJECT_DIR: project }),
      }
      const origin = (path: string): Origin => ({
        path,
        scope,
        bundle: { name, variables, secrets },
      })

      if (unused.length > 0)
        report('info', 'bundle_part_unused', `has what Taploop does not use: ${unused.join(', ')}.`)
      for (const path of skills) registry(Skills)?.add(origin(path))
      for (const path of commands) registry(CommandFiles)?.add(origin(path))
      for (const path of agents) registry(AgentFiles)?.add(origin(path))
      const mayRun = scope === 'user' || session.trusted
      if (missing.length > 0) {
        const remedy = scope === 'user' ? 'Set' : 'Install it for yourself, and set'
        const words = `has no value for ${missing.join(', ')}, so its hooks, servers and programs are skipped. ${remedy} the values in the settings, under loader.options["${labelOf(found.path)}"].`
        report('warning', 'bundle_part_skipped', words)
      } else if (mayRun) {
        if (bin) {
          const isInReach = scope === 'project' || !optional(Workspace)?.address
          if (!isInReach || bin.includes(':'))
            report(
              'warning',
              'bundle_part_skipped',
              'has a bin/ that cannot join the PATH where commands run.',
            )
          else registry(Shell)?.addPath?.(bin)
        }
        await mkdir(data, { recursive: true, mode: 0o700 })
        use(Faults)(found, root, () => {
          for (const { value, path } of hooks) registry(CommandHooks)?.add(value, origin(path))
          for (const { value, path } of servers) registry(McpServers)?.add(value, origin(path))
          for (const { value, path } of languageServers)
            registry(LanguageServers)?.add(value, origin(path))
        })
      } else if (hooks.length + servers.length + languageServers.length > 0 || bin)
        report(
          'warning',
          'folder_untrusted',
          'has hooks, servers or programs, which wait until the folder is trusted (--trust on the command line).',
        )
    },
  })
}
