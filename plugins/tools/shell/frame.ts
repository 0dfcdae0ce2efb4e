import { isDeepStrictEqual } from 'node:util'
import { type Agent, abortable } from 'taploop'
import type { Process } from 'taploop/kit'
import type { Environment } from 'taploop/kit/workspace'
import { type Invocation, ownProcesses } from './script.ts'
import { MarkedStream } from './streams.ts'

/** The bash that starts a shell for each command, with its streams. */
export interface Frame extends Invocation {
  readonly process: Process
  readonly env: Environment
  readonly stdout: MarkedStream
  readonly stderr: MarkedStream
}

export function frameOf(process: Process, invocation: Invocation, env: Environment): Frame {
  const [stdout, stderr] = [new MarkedStream(process.stdout), new MarkedStream(process.stderr)]
  return { ...invocation, process, env, stdout, stderr }
}

/**
 * Lets a frame exit when its jobs allow. What they print is read and dropped, so that they neither
 * block nor die of a closed pipe.
 */
export function dismiss({ process, stdout, stderr, endMark }: Frame): void {
  process.stdin?.end()
  for (const stream of [stdout, stderr]) void drain(stream, endMark)
}

async function drain(stream: MarkedStream, mark: Buffer): Promise<void> {
  while (await stream.skipTo(mark));
}

/** A daemon that holds the output keeps the next shell from starting, so it is not waited for long. */
const patienceMs = 250
const pollMs = 250
const maxWaitMs = 60_000
const over = AbortSignal.abort()

/**
 * The frame of an agent's last command, in which the shell for its next one waits. That takes forking
 * the engine, and starting bash, out of a command's time. It is kept only while the agent is busy.
 */
export class Spare {
  #state: 'waiting' | 'taken' | 'dropped' = 'waiting'
  readonly #frame: Frame
  readonly #slot: { held?: Spare }
  readonly #isReady: Promise<boolean>
  readonly #timer: NodeJS.Timeout

  /** The frame's command has ended, and it was told to start another shell. */
  constructor(frame: Frame, agent: Agent) {
    const since = performance.now()
    const drop = (): void => this.drop()
    this.#frame = frame
    this.#isReady = isReady(frame)
    this.#timer = setInterval(() => {
      if (!agent.busy || performance.now() - since > maxWaitMs) drop()
    }, pollMs).unref()
    // A shell that waits reports nothing, unless it has been killed.
    this.#isReady.then(async is => is && frame.stderr.peek()).then(drop, drop)
    this.#slot = agent.state(spare)
    this.#slot.held?.drop()
    this.#slot.held = this
  }

  /** The agent's frame, if it has one with these variables that holds nothing of a command. */
  static async take(agent: Agent, env: Environment): Promise<Frame | undefined> {
    const slot = agent.state(spare)
    const { held } = slot
    slot.held = undefined
    if (!held) return undefined
    const fits =
      isDeepStrictEqual(env, held.#frame.env) &&
      (await abortable(held.#isReady, over, patienceMs).catch(() => false))
    if (!fits) held.drop()
    return held.#leave('taken') ? held.#frame : undefined
  }

  get isTaken(): boolean {
    return this.#state === 'taken'
  }

  drop(): void {
    if (!this.#leave('dropped')) return
    if (this.#slot.held === this) this.#slot.held = undefined
    this.#frame.process.stdin?.end()
    void this.#isReady.then(() => dismiss(this.#frame))
  }

  #leave(state: 'taken' | 'dropped'): boolean {
    if (this.#state !== 'waiting') return false
    this.#state = state
    clearInterval(this.#timer)
    return true
  }
}

const spare = (): { held?: Spare } => ({})

/** With a job in it, a frame is not used again: stopping a later command would end the job too. */
async function isReady({ process, stdout, readyMark }: Frame): Promise<boolean> {
  return (await stdout.skipTo(readyMark)) && (await process.count?.()) === ownProcesses
}
