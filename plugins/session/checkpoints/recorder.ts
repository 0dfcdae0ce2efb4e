import { dirname } from 'node:path'
import type { ActiveAgent, Agent } from 'taploop'
import type { FileState, PermissionsService, WorkspaceService } from 'taploop/kit'
import { holdsSecret } from 'taploop/kit'
import { type Contents, modeOf, withMode } from './contents.ts'
import type { Effects } from './effects.ts'
import { leadsTo, type Snapshot, takeSnapshot } from './snapshot.ts'

/** A file that is being changed. */
export interface Target {
  /** Its real path. */
  readonly path: string
  /** The path that was named, if that is another. */
  readonly via?: string
  readonly secret: boolean
  /** A revert is changing it, and all that a revert overwrites must be kept. */
  readonly restoring?: boolean
}

/** What a `Recorder` works with. */
export interface Sources {
  readonly main: Agent
  readonly workspace: WorkspaceService
  readonly permissions: PermissionsService | undefined
  readonly contents: Contents
  readonly limits: { readonly maxFileBytes: number }
}

/** Logs files before and after they change. */
export class Recorder {
  readonly #sources: Sources
  /**
   * How many running calls may change each file, and whether one of them is uncertain. Calls that
   * overlap make one change.
   */
  readonly #running = new Map<string, { calls: number; uncertain?: true }>()
  #queue: Promise<unknown> = Promise.resolve()

  constructor(sources: Sources) {
    this.#sources = sources
  }

  /** Runs `work` while no call begins or ends its changes. */
  exclusively<Value>(work: () => Promise<Value>): Promise<Value> {
    const result = this.#queue.then(work)
    this.#queue = result.catch(() => {})
    return result
  }

  isChanging(path: string): boolean {
    return this.#running.has(path)
  }

  /** Runs a call that may change these files, once they are stored as they are. */
  async around<Value>(
    { paths, uncertain }: Effects,
    agent: ActiveAgent,
    run: () => Promise<Value>,
  ): Promise<Value> {
    const begun: Target[] = []
    try {
      await this.exclusively(async () => {
        for (const target of await this.#targetsOf(paths, agent)) {
          const change = this.#running.get(target.path) ?? { calls: 0 }
          if (change.calls === 0) await this.before(target, await this.snapshot(target.path))
          change.calls++
          if (uncertain) change.uncertain = true
          this.#running.set(target.path, change)
          begun.push(target)
        }
      })
      agent.signal.throwIfAborted()
      return await run()
    } finally {
      // A store that fails here fails the turn, and must not hide that the call has run.
      for (const target of begun) await this.exclusively(() => this.#end(target)).catch(() => {})
    }
  }

  snapshot(path: string): Promise<Snapshot> {
    return takeSnapshot(this.#sources.workspace, path, this.#sources.limits.maxFileBytes)
  }

  async before(target: Target, snapshot: Snapshot): Promise<void> {
    const { path, via } = target
    const state = await this.#keep(target, snapshot)
    await this.#sources.main.append({ type: 'checkpoint.before', path, via, state })
  }

  async after(target: Target, snapshot: Snapshot, uncertain?: true): Promise<void> {
    const state = await this.#keep(target, snapshot)
    await this.#sources.main.append({
      type: 'checkpoint.after',
      path: target.path,
      state,
      uncertain,
    })
  }

  /** Whether the agent may not read a file unasked, for more than lying outside the workspace. */
  async isSecret(
    paths: readonly [real: string, ...string[]],
    agent: ActiveAgent,
  ): Promise<boolean> {
    // A call of its own, since leave to read a secret once is no leave to store it.
    const call = { id: 'checkpoint', name: 'Read', input: { file_path: paths[0] } }
    const visible = await this.#sources.permissions?.visible(
      { paths, root: dirname(paths[0]), reveals: 'contents', asWorkspace: true },
      { call, agent, signal: agent.signal },
    )
    return visible !== undefined && visible.length < paths.length
  }

  async #targetsOf(paths: readonly string[], agent: ActiveAgent): Promise<Target[]> {
    const { workspace } = this.#sources
    const targets = new Map<string, Target>()
    for (const named of paths) {
      // The call will fail on the same path, in its own words.
      const path = await workspace.realPath(named).catch(() => undefined)
      const info = path && (await workspace.stat(path).catch(() => undefined))
      if (!path || (info && info.type === 'other') || targets.has(path)) continue
      const via = named === path ? undefined : named
      const secret = await this.isSecret(via ? [path, via] : [path], agent)
      targets.set(path, { path, via, secret })
    }
    return [...targets.values()]
  }

  async #end(target: Target): Promise<void> {
    const { main, workspace } = this.#sources
    const { path, via } = target
    const change = this.#running.get(path)
    if (change && --change.calls > 0) return
    this.#running.delete(path)
    await this.after(target, await this.snapshot(path), change?.uncertain)
    if (via && !(await leadsTo(workspace, via, path)))
      await main.append({ type: 'checkpoint.gap', kind: 'link', subject: via })
  }

  async #keep(
    { secret, restoring = false }: Target,
    { state, bytes }: Snapshot,
  ): Promise<FileState> {
    const { contents, main } = this.#sources
    if (!bytes) return state
    const kept =
      secret || holdsSecret(main, bytes)
        ? contents.keepSecret(bytes, restoring)
        : await contents.keep(bytes, restoring)
    return withMode(kept, modeOf(state))
  }
}
