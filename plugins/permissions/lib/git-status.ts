import { join } from 'node:path'
import { type ActiveAgent, messageOf } from 'taploop'
import { head, type PermissionsService, type WorkspaceService, withDeadline } from 'taploop/kit'
import { probe } from 'taploop/kit/workspace'
import { guardedGit, repositoryAt, withRepository } from './git-config.ts'

const maxFiles = 40
const maxLine = 200
const maxChars = 2000
/** The first reply waits for this. */
const maxMs = 5000

/** A submodule has a configuration of its own. Looking for renames can fetch from a remote. */
const status =
  `${guardedGit} --work-tree="$1" status ` +
  '--porcelain --branch -z --no-renames --ignore-submodules=all -- .'

/**
 * The branch and the changed files, for a model. There is nothing if the repository names a program
 * for git to run, or if the gate would not let `git status` pass unasked. A failure is only reported.
 */
export async function gitStatus(
  workspace: WorkspaceService,
  permissions: PermissionsService,
  agent: ActiveAgent,
): Promise<string | undefined> {
  try {
    const late = new Error(`It took over ${maxMs / 1000} seconds.`)
    return await withDeadline(maxMs, late, agent.signal, signal =>
      readStatus(workspace, permissions, agent, signal),
    )
  } catch (error) {
    agent.signal.throwIfAborted()
    const message = `The agent goes on without git's status: ${messageOf(error)}`
    agent.emit({ type: 'diagnostic', level: 'info', code: 'repository_unread', message })
    return undefined
  }
}

async function readStatus(
  workspace: WorkspaceService,
  permissions: PermissionsService,
  agent: ActiveAgent,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { root } = workspace
  const repository = await repositoryAt(root, workspace, signal)
  const { top, inert } = repository
  if (top === undefined || !inert) return undefined
  const command = 'git status'
  const call = { id: 'repository', name: 'Bash', input: { command } }
  const context = { call, agent, signal }
  const allows = async () => permissions.allows({ kind: 'shell', command, cwd: root }, context)
  if (!(await withRepository(agent.signal, root, repository, allows))) return undefined

  const launch = { program: 'bash', args: ['-c', status, 'git', top], cwd: root } as const
  const [branch = '', ...changes] = (await probe(workspace, launch, signal))
    .split('\0')
    .filter(line => line !== '')
  // A new folder stands for what is in it, so it is judged as a file in it.
  const pathOf = (line: string): string => join(top, line.slice(3).replace(/\/$/, '/file'))
  const listed = new Map(changes.slice(0, maxFiles).map(line => [pathOf(line), line]))
  const findings = { paths: [...listed.keys()], root, reveals: 'names' } as const
  let size = 0
  const shown = (await permissions.visible(findings, context))
    // In quotes, since a name can hold a line feed.
    .map(path => JSON.stringify(head(listed.get(path) ?? '', maxLine)))
    .filter(line => {
      size += line.length
      return size <= maxChars
    })
  const lines = [
    `- Branch: ${head(branch.slice(3), maxLine)}`,
    changes.length === 0 ? '- No changes' : `- Changes, by their path from ${top}:`,
    ...shown,
    ...(shown.length < changes.length ? ['(and more)'] : []),
  ]
  // A name must not be able to end a note.
  return lines.join('\n').replaceAll('<', '\\u003c')
}
