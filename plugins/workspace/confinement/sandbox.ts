import { execFile } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { mkdtemp, realpath, rm } from 'node:fs/promises'
import { promisify } from 'node:util'
import { type Agent, abortable, messageOf, type SessionEvent } from 'taploop'
import {
  type ConfinedProcess,
  inOrder,
  type Launch,
  type ToolContext,
  type WorkspaceService,
} from 'taploop/kit'
import { literalPattern } from 'taploop/kit/permissions'
import {
  descriptorPath,
  ifPossible,
  liesIn,
  type Namespaces,
  Processes,
  type System,
  startNamespaces,
  systemPath,
  unavailable,
} from 'taploop/kit/workspace'
import { asUnavailable, confinedProgram } from './check.ts'
import { explain } from './explain.ts'
import { GitSettings } from './git.ts'
import { HomeCopy } from './home.ts'
import { CommandHosts, type Gate } from './hosts.ts'
import { listenInside } from './listen.ts'
import { Listings } from './listing.ts'
import { maskArguments } from './masks.ts'
import type { ConfinementOptions } from './options.ts'
import { Protection } from './protection.ts'
import { NetworkProxy } from './proxy.ts'
import { RefusedPaths } from './refused.ts'
import { Survey } from './survey.ts'
import { confinedVariables } from './variables.ts'
import { ownFolders, type View, viewOf } from './view.ts'

/** A shell tells of its end a moment before it has exited. */
const exitMs = 100

interface Parts {
  readonly options: ConfinementOptions
  readonly workspace: WorkspaceService
  readonly gate: Gate
  readonly agent: Agent
  readonly system: System
  readonly git: GitSettings
  readonly temp: string
  readonly view: View
  readonly namespaces: Namespaces
}

/**
 * One session's sandbox. Its commands share processes, a network and /tmp. Each has mounts of its
 * own, which hide and protect what the gate names at the time that it starts.
 */
export class SessionSandbox {
  readonly #parts: Parts
  readonly #processes = new Processes()
  readonly #listings: Listings
  readonly #survey: Survey
  readonly #protection: Protection
  readonly #home: HomeCopy
  #proxy: NetworkProxy | undefined
  #removeRules: (() => void) | undefined
  /** How many commands have started and not exited. */
  #running = 0
  /** Whether a command may have written since the last sweep. */
  #isDirty = false
  /** What the rules refused the latest command. It holds for the jobs that still run, too. */
  #refused: RefusedPaths | undefined
  /** What sweeps have found, until the model is told. */
  readonly #swept: string[] = []
  /** The hidden paths that the model has been told of. */
  readonly #told = new Set<string>()

  private constructor(parts: Parts) {
    const { view, git, temp } = parts
    const listings = new Listings(view.root)
    this.#parts = parts
    this.#listings = listings
    this.#survey = new Survey(view, listings)
    this.#protection = new Protection(view, listings, git)
    this.#home = new HomeCopy(ownFolders(temp).home, view.userHome)
  }

  static async open(
    given: Omit<Parts, 'git' | 'temp' | 'view' | 'namespaces'>,
  ): Promise<SessionSandbox> {
    const { options, workspace, system } = given
    const git = new GitSettings(workspace.env)
    const temp = await realpath(await mkdtemp('/tmp/taploop-sandbox-'))
    let sandbox: SessionSandbox | undefined
    try {
      const view = await viewOf(workspace, options, { system, git, temp })
      // Commands can write in git's folder, and so could reach the other trees there.
      if (workspace.projectRoot && view.repository && liesIn(view.repository.common, view.root))
        throw unavailable("this work tree lies in git's own folder", 'Give "worktrees" a "home".')
      const namespaces = await startNamespaces(system, view.mounts.all(), {
        network: false,
        nested: true,
      })
      sandbox = new SessionSandbox({ ...given, git, temp, view, namespaces })
      await sandbox.#prepare()
      return sandbox
    } catch (error) {
      await (sandbox?.close() ?? remove(temp))
      throw asUnavailable(error)
    }
  }

  spawn(launch: Launch, context: ToolContext): Promise<ConfinedProcess> {
    const { options, workspace, gate, git, temp, view } = this.#parts
    return inOrder(temp, async () => {
      await this.#sweep()
      const boundary = await gate.boundary(context)
      const hosts = new CommandHosts(gate, context, options.resolve)
      const env = {
        ...confinedVariables(launch.env ?? workspace.env, view.root),
        ...(await this.#proxy?.admit(hosts, boundary.hosts)),
        ...view.variables,
      }
      await this.#home.update(await git.inForce(view.repository), boundary)
      const found = await this.#survey.take(boundary, context.agent)
      const refused = new RefusedPaths(view.root, boundary, found)
      const placeholders = await this.#protection.protect(found, !this.#isDirty, refused)
      this.#refused = refused
      const sweep = (): Promise<void> => this.sweep()
      this.#isDirty = true
      context.signal.throwIfAborted()
      const masks = maskArguments(view, found, placeholders, ownFolders(temp).masks)
      const cwd = workspace.resolve(launch.cwd)
      const started = await this.#processes.start(
        await confinedProgram({ ...launch, cwd, env }, masks, this.#parts),
      )
      this.#running++
      const exited = started.exited.then(async exit => {
        this.#running--
        await sweep()
        return exit
      })
      return {
        ...started,
        exited,
        env,
        waitedMs: () => hosts.waitedMs(),
        explain: async output => {
          await abortable(started.exited, AbortSignal.abort(), exitMs).then(() => exited, sweep)
          const swept = this.#swept.splice(0)
          const command = JSON.stringify(context.call.input)
          const run = { view, command, found, hosts: hosts.refusals, swept }
          return explain(output, run, this.#told)
        },
      }
    })
  }

  /** Whether any command, or a job that one has left, is still there. */
  isRunning(): boolean {
    const top = ifPossible(() => this.#parts.namespaces.entrance().top)
    const names = top === undefined ? [] : readdirSync(`${descriptorPath(top)}/proc`)
    return this.#running > 0 || names.some(name => Number(name) > 1)
  }

  /** What the gate lets a tool write is not a command's work, whatever runs at the time. */
  observe(event: SessionEvent): void {
    if (event.type !== 'permission.decided' || event.outcome !== 'allow' || !this.#isDirty) return
    if (event.decision === undefined && event.rulings.every(({ rules }) => !rules)) return
    for (const { operation } of event.rulings)
      if (operation?.kind === 'edit') this.#protection.approve(operation.realPath)
  }

  /** Moves aside what commands have planted since the last look. Never rejects. */
  sweep(): Promise<void> {
    return inOrder(this.#parts.temp, () => this.#sweep()).catch(error =>
      this.#warn(`What sandboxed commands wrote could not be checked: ${messageOf(error)}`),
    )
  }

  async close(): Promise<void> {
    this.#proxy?.close()
    await this.#processes.close()
    await this.#parts.namespaces.end()
    await this.sweep()
    this.#removeRules?.()
    await remove(this.#parts.temp)
  }

  async #prepare(): Promise<void> {
    const { workspace, gate, system, namespaces, temp } = this.#parts
    const listen = (host: string, port: number) =>
      listenInside(system.nsenter, namespaces.entrance().pid, host, port)
    this.#proxy = new NetworkProxy(await listen('127.0.0.1', 0), listen, workspace.env)
    const scratch = `/${literalPattern(ownFolders(temp).scratch)}/**`
    this.#removeRules = gate.addRules({ allow: [`Read(${scratch})`, `Edit(${scratch})`] })
  }

  async #sweep(): Promise<void> {
    this.#listings.expire()
    if (!this.#isDirty) return
    const isIdle = !this.isRunning()
    const swept = await this.#protection.sweep(isIdle, this.#refused)
    for (const message of swept) this.#warn(message)
    this.#swept.push(...swept)
    // Only beside a job does the next command's survey share this look: nothing was tidied away.
    if (isIdle || swept.length > 0) this.#listings.expire()
    this.#isDirty = !isIdle
  }

  #warn(message: string): void {
    this.#parts.agent.emit({
      type: 'diagnostic',
      level: 'warning',
      code: 'sandbox_blocked',
      message,
    })
  }
}

/** Go leaves read-only folders, which not even their owner can empty. */
async function remove(folder: string): Promise<void> {
  const attempt = (): Promise<void> => rm(folder, { recursive: true, force: true })
  await attempt().catch(async () => {
    await promisify(execFile)('chmod', ['-R', 'u+rwX', folder], { env: { PATH: systemPath } })
    await attempt()
  })
}
