import { type ActiveAgent, messageOf, TaploopError } from 'taploop'
import type { CommandSandbox, Grant, Mode, Ruling, WorkspaceService } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'

/** What the gate knows of the sandbox that one session's commands can run in. */
export class SessionSandbox {
  readonly #workspace: WorkspaceService | undefined
  #provided: CommandSandbox | undefined
  #hasPassed = false
  /** Whether the last trial of it failed. Another would start processes again. */
  hasFailed = false

  constructor(workspace: WorkspaceService | undefined) {
    this.#workspace = workspace
  }

  /** The whole workspace is confined. That hides no secret or denied path within it. */
  get isWorkspace(): boolean {
    return this.#workspace?.sandboxed === true
  }

  /** Whether it is known to work, without another `check`. */
  get works(): boolean {
    return this.isWorkspace || this.#hasPassed
  }

  use(sandbox: CommandSandbox): () => void {
    this.#provided = sandbox
    this.hasFailed = false
    return () => {
      if (this.#provided === sandbox) [this.#provided, this.#hasPassed] = [undefined, false]
    }
  }

  async check(): Promise<void> {
    if (this.works) return
    const address = this.#workspace?.address
    if (address) throw unavailable(`The commands of ${address} run on another machine.`)
    if (!this.#provided) throw unavailable('This engine has no shell that can confine commands.')
    await this.#provided.check().catch(error => {
      this.hasFailed = true
      throw unavailable(messageOf(error))
    })
    this.#hasPassed = true
    this.hasFailed = false
  }

  async canRestore(paths: readonly string[], agent: ActiveAgent): Promise<boolean> {
    // What an agent removes in its own work tree stays in the project, until a merge that can be rewound.
    const top = agent.traits.worktree?.top
    if (top && paths.every(path => /^(?!\.git$)./s.test(below(top, path) ?? ''))) return true
    return this.#provided?.canRestore(paths, agent) ?? false
  }

  /** Whether a command that is not confined leaves the sandbox, in this mode. */
  hasOutside(mode: Mode): boolean {
    return mode === 'sandboxed' && !this.isWorkspace
  }
}

/** Whether the mode `sandboxed` is worth offering: a command asks, and not by a rule or advice. */
export function sandboxWouldSpare(asks: readonly Ruling[], mode: Mode): boolean {
  if (mode === 'sandboxed' || mode === 'plan') return false
  if (!asks.some(({ operation }) => operation?.kind === 'shell')) return false
  return !asks.some(({ by }) => by === 'rule' || by === 'adviser')
}

function unavailable(cause: string): TaploopError {
  return new TaploopError('sandbox_unavailable', `The mode sandboxed cannot be used. ${cause}`)
}

/** Ends the subject of a grant to leave the sandbox. */
const outside = ' (outside the sandbox)'

/**
 * The grants as they hold for a command that leaves the sandbox. One for `npm test` from another
 * mode does not, since a confined command may have rewritten what that runs.
 */
export function grantsOutside(grants: readonly Grant[]): Grant[] {
  return grants.flatMap(grant => {
    if (grant.kind !== 'shell') return grant
    const { subject } = grant
    return subject.endsWith(outside) ? { ...grant, subject: subject.slice(0, -outside.length) } : []
  })
}

/** A question about a command that would leave the sandbox says so, and so does its grant. */
export function askOutside(ask: Ruling): Ruling {
  const { operation, reason, grants } = ask
  if (operation?.kind !== 'shell' || operation.confined) return ask
  const plainly = 'It would run outside the sandbox, with all the rights of the user.'
  return {
    ...ask,
    reason: reason ? `${plainly} ${reason}` : plainly,
    ...(grants && { grants: grants.map(each => ({ ...each, subject: each.subject + outside })) }),
  }
}
