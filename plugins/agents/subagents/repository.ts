import { join } from 'node:path'
import { type ActiveAgent, messageOf, type Services } from 'taploop'
import type { PermissionsService, WorkspaceService } from 'taploop/kit'
import { head, Permissions, Workspace } from 'taploop/kit'
import { repositoryAt } from 'taploop/kit/permissions'
import { probe } from 'taploop/kit/workspace'

const maxFiles = 40
const maxLine = 200

/**
 * Without a lock git leaves the index alone, and so runs no hook. A submodule has a configuration
 * of its own, which nobody has looked at. Looking for renames can fetch from a remote.
 */
const status =
  'GIT_OPTIONAL_LOCKS=0 exec git -c core.fsmonitor= --work-tree="$1" status ' +
  '--porcelain --branch -z --no-renames --ignore-submodules=all -- .'

/** How a plugin gets at services when it needs them. */
export type Lookup = Pick<Services, 'use' | 'optional'>

/** What a sub-agent is told of the repository. A failure to read it is only reported. */
export async function repositorySection(
  { use, optional }: Lookup,
  agent: ActiveAgent,
): Promise<string | undefined> {
  try {
    const workspace = optional(Workspace)
    return workspace && (await repositoryState(workspace, use(Permissions), agent))
  } catch (error) {
    agent.signal.throwIfAborted()
    const message = `The sub-agent starts without git's status: ${messageOf(error)}`
    agent.emit({ type: 'diagnostic', level: 'info', code: 'repository_unread', message })
    return undefined
  }
}

/**
 * The branch and the changed files, as a section of a prompt. There is none if the repository
 * names a program for git to run, or if the gate would not let `git status` pass unasked.
 */
async function repositoryState(
  workspace: WorkspaceService,
  permissions: PermissionsService,
  agent: ActiveAgent,
): Promise<string | undefined> {
  const { root } = workspace
  const { top, inert } = await repositoryAt(root, workspace, agent.signal)
  if (top === undefined || !inert) return undefined
  const command = 'git status'
  const call = { id: 'repository', name: 'Bash', input: { command } }
  const context = { call, agent, signal: agent.signal }
  if (!(await permissions.allows({ kind: 'shell', command, cwd: root }, context))) return undefined

  const launch = { program: 'bash', args: ['-c', status, 'git', top], cwd: root } as const
  const [branch = '', ...changes] = (await probe(workspace, launch, agent.signal))
    .split('\0')
    .filter(line => line !== '')
  const listed = new Map(changes.slice(0, maxFiles).map(line => [join(top, line.slice(3)), line]))
  const findings = { paths: [...listed.keys()], root, reveals: 'names' } as const
  const shown = await permissions.visible(findings, context)
  return [
    'Repository, as you start',
    `- Branch: ${head(branch.slice(3), maxLine)}`,
    changes.length === 0 ? '- No changes' : `- Changes, by their path from ${top}:`,
    // In quotes, since a name can hold a line feed.
    ...shown.map(path => JSON.stringify(head(listed.get(path) ?? '', maxLine))),
    ...(shown.length < changes.length ? ['(and more)'] : []),
  ].join('\n')
}
