import { basename } from 'node:path'
import { messageOf } from 'taploop'
import {
  type AgentDefinition,
  AgentFiles,
  Agents,
  CommandHooks,
  configurable,
  Permissions,
  Tools,
  Workspace,
} from 'taploop/kit'
import type { Install, InstallProblem, Kind } from 'taploop/kit/ecosystem'
import {
  type Collection,
  type FileHooks,
  fileHooksIn,
  MarkdownFiles,
  type MarkdownOptions,
  markdownCollection,
  markdownProperties,
} from 'taploop/kit/ecosystem'
import { definitionOf } from './definition.ts'
import { followAgents } from './hooks.ts'

type AgentFile = AgentDefinition & { readonly ofProject: boolean; readonly hooks?: FileHooks }

const kind: Kind<AgentFile> = {
  name: 'agent-file',
  folder: 'agents',
  nameByPath: path => basename(path).replace(/(\.agent)?\.md$/i, ''),
  read: file => ({
    ...definitionOf(file),
    ofProject: file.scope === 'project',
    hooks: fileHooksIn(file),
  }),
}

/** Loads each Markdown file in the `agents` folders as a kind of sub-agent. */
export const agentFiles = configurable<MarkdownOptions, Collection<AgentFile>>({
  name: 'agent-files',
  properties: markdownProperties,
  create: options => ({
    provides: [AgentFiles],
    needs: [Tools, Permissions],
    uses: [Agents, Workspace, CommandHooks],
    ...markdownCollection(kind, options),
    apply(context, collection) {
      const removers: (() => void)[] = []
      let hooksByKind: Map<string, FileHooks> | undefined
      const install: Install<AgentFile> = files => {
        for (const remove of removers.splice(0)) remove()
        hooksByKind ??= followAgents(context)
        hooksByKind.clear()
        const problems = new Map<string, InstallProblem>()
        const agents = context.optional(Agents)
        const given = agents?.list() ?? []
        for (const file of files) {
          const { ofProject, hooks, ...definition } = file
          try {
            if (!agents) throw new Error('the engine has no sub-agents')
            const name = file.name.toLowerCase()
            const replaced = given.find(each => ofProject && each.name.toLowerCase() === name)
            const held = replaced?.readOnly && !context.session.trusted
            removers.push(agents.register(held ? { ...definition, readOnly: true } : definition))
            if (hooks) hooksByKind.set(file.name, hooks)
            if (!replaced) continue
            const limit = held ? ', and is read-only until the folder is trusted' : ''
            const reason = `it replaces the built-in agent ${replaced.name}${limit}`
            problems.set(file.name, { status: 'loaded', reason })
          } catch (error) {
            problems.set(file.name, { status: 'skipped', reason: messageOf(error) })
          }
        }
        return problems
      }
      context.provide(AgentFiles, new MarkdownFiles(context, collection, install))
    },
  }),
})
