import { readFileSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { type Agent, abortable } from 'taploop'
import type { Process } from 'taploop/kit'
import { type Environment, MarkedStream, Spare } from 'taploop/kit/workspace'
import { type Invocation, ownProcesses } from './script.ts'

/** The bash that starts a shell for each command, with its streams. */
export interface Frame extends Invocation {
  readonly process: Process
  readonly env: Environment
  readonly inherited: string
  readonly stdout: MarkedStream
  readonly stderr: MarkedStream
}

export function frameOf(process: Process, invocation: Invocation, env: Environment): Frame {
  const [stdout, stderr] = [new MarkedStream(process.stdout), new MarkedStream(process.stderr)]
  return { ...invocation, process, env, inherited: inherited(), stdout, stderr }
}

/** The engine's umask, user and groups, where Linux tells. To ask Node for the umask changes it. */
function inherited(): string {
  try {
    return String(readFileSync('/proc/self/status', 'latin1').match(/^(Umask|[UG]id|Groups):.*/gm))
  } catch {
    return ''
  }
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
const over = AbortSignal.abort()

interface Waiting {
  readonly frame: Frame
  readonly isReady: Promise<boolean>
  isTaken: boolean
}

function discard({ frame, isReady }: Waiting): void {
  frame.process.stdin?.end()
  void isReady.then(() => dismiss(frame))
}

const spare = (): Spare<Waiting> => new Spare(discard)

/**
 * Keeps a frame whose command has ended, and in which the shell for the agent's next one starts. That
 * takes forking the engine, and starting bash, out of a command's time. The function that it returns
 * gives the frame up, and says false if it has gone to another command.
 */
export function keepFrame(frame: Frame, agent: Agent): () => boolean {
  const waiting = { frame, isReady: isReady(frame), isTaken: false }
  function giveUp(): boolean {
    agent.state(spare).drop(waiting)
    return !waiting.isTaken
  }
  agent.state(spare).keep(waiting, agent)
  // A shell that waits reports nothing, unless it has been killed.
  waiting.isReady.then(async is => is && frame.stderr.peek()).then(giveUp, giveUp)
  return giveUp
}

/** The agent's kept frame, if a new one would start the same, and it holds nothing of a command. */
export async function takeFrame(env: Environment, agent: Agent): Promise<Frame | undefined> {
  const waiting = agent.state(spare).take()
  if (!waiting) return undefined
  waiting.isTaken =
    isDeepStrictEqual(env, waiting.frame.env) && inherited() === waiting.frame.inherited
  waiting.isTaken &&= await abortable(waiting.isReady, over, patienceMs).catch(() => false)
  if (waiting.isTaken) return waiting.frame
  discard(waiting)
  return undefined
}

/** With a job in it, a frame is not used again: stopping a later command would end the job too. */
async function isReady({ process, stdout, readyMark }: Frame): Promise<boolean> {
  return (await stdout.skipTo(readyMark)) && (await process.count?.()) === ownProcesses
}
