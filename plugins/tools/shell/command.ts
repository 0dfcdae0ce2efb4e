import { abortable } from 'taploop'
import type {
  ConfinedProcess,
  Launch,
  Process,
  TextStream,
  ToolContext,
  WorkspaceService,
} from 'taploop/kit'
import { escapeFilter } from 'taploop/kit'
import { Decoding, type Printer } from './decoding.ts'
import { Excerpt } from './excerpt.ts'
import { dismiss, type Frame, frameOf, keepFrame, takeFrame } from './frame.ts'
import { type Report, ReportReader } from './report.ts'
import { inputOf, invocation } from './script.ts'
import { changesFrom, shellEnvironment } from './variables.ts'

/** A line of bash, and what it starts with. */
export interface CommandSpec {
  readonly command: string
  readonly cwd: string
  readonly env: WorkspaceService['env']
  /** What plugins add to it. */
  readonly added: WorkspaceService['env']
  /** How earlier commands have changed the variables. */
  readonly changes: readonly Buffer[]
  readonly encoding: string
  readonly maxOutputChars: number
  /** Sees the output before it is cut, which could leave half of a secret. */
  readonly redaction: TextStream
  /** Its standard input stays open. */
  readonly keepsInput: boolean
  /** Starts it in a sandbox, in place of the workspace. */
  readonly confine?: (launch: Launch) => Promise<ConfinedProcess>
}

/** How a command ended, and what it leaves to the next, as far as it could tell. */
export interface Ended {
  /** `null` if it was killed and no status is known. */
  readonly exitCode: number | null
  readonly cwd?: string
  readonly changes?: readonly Buffer[]
}

/** A command under way. It knows no turn, call or timeout, so it can outlive them all. */
export interface RunningCommand {
  /** The start and the end of what it has printed so far, as `escapeFilter` leaves it. */
  readonly output: Excerpt
  /** Each gets the text that is printed while it is in the set. */
  readonly listeners: Set<Printer>
  /** Its standard input, if that stays open. */
  readonly input: Process['stdin']
  /** Resolves when its shell has exited and all of that shell's output is in. */
  readonly ended: Promise<Ended>
  /** Ends it and all that it started, and takes in their last words. */
  stop(): Promise<void>
  /** How long it has waited so far for a person to allow a host. */
  waitedMs(): number
  /** Words for the model on what the sandbox has refused it, if anything. */
  refusal(): Promise<string | undefined>
}

/** How long a stopped command's pipe is read for, if something out of reach holds it open. */
const drainMs = 300

/** Starts a command in a bash of its own. */
export async function startCommand(
  workspace: WorkspaceService,
  spec: CommandSpec,
  { agent, signal }: ToolContext,
): Promise<RunningCommand> {
  const { command, cwd, env: base, added, changes, encoding, maxOutputChars, redaction } = spec
  const env = { ...shellEnvironment(base), ...added }
  // Anything but this machine's own workspace may have a say in each program that starts.
  const reuses =
    workspace.local === true && process.platform !== 'win32' && !spec.confine && !spec.keepsInput
  const input = Buffer.concat([Buffer.from(reuses ? `${cwd}\0` : ''), inputOf(command, changes)])
  let frame = reuses ? await takeFrame(env, agent) : undefined
  if (frame && signal.aborted) dismiss(frame)
  signal.throwIfAborted()
  let confined: ConfinedProcess | undefined
  if (frame) {
    frame.process.stdin?.write(Buffer.concat([input, frame.again]))
  } else {
    const invoked = invocation(spec.keepsInput, reuses)
    const keepsInput = spec.keepsInput || reuses
    // A kept frame must stand in no folder that a command may remove or unmount.
    const from = reuses ? '/' : cwd
    const launch = {
      program: 'bash',
      args: invoked.args,
      cwd: from,
      env,
      input,
      keepsInput,
    } as const
    confined = await spec.confine?.(launch)
    frame = frameOf(confined ?? (await workspace.spawn(launch)), invoked, env)
    if (reuses && frame.process.count) frame.process.stdin?.write(frame.again)
  }
  const { process: bash, stdout, endMark } = frame

  const output = new Excerpt(maxOutputChars)
  const listeners = new Set<Printer>()
  // Enough for the excerpt's end, at four bytes a character.
  const keepBytes = Math.max(128_000, 2 * maxOutputChars + 4)
  const print: Printer = (text, skipped) => {
    output.add(text, skipped)
    for (const listener of listeners) listener(text, skipped)
  }
  // Before the redaction, since a colour may change in the middle of a secret.
  const escapes = escapeFilter()
  const decoding = new Decoding(encoding, keepBytes, (text, skipped) => {
    const cutOff = skipped > 0 ? (escapes.end() + redaction.end()).length : 0
    print(redaction.add(escapes.add(text)), skipped + cutOff)
  })
  const printed = stdout
    .readTo(endMark, bytes => decoding.add(bytes))
    .then(() => {
      decoding.end()
      print(redaction.end(), 0)
    })

  let isStopped = false
  let giveUp = (): boolean => true
  const ended = Promise.all([reportOf(frame), printed]).then(
    async ([report]) => {
      if (reuses && bash.count && report.variables && !report.hadJob && !isStopped)
        giveUp = keepFrame(frame, agent)
      else dismiss(frame)
      return {
        exitCode: report.exitCode ?? (await bash.exited).code,
        cwd: report.cwd,
        changes: report.variables && changesFrom(confined?.env ?? env, report.variables),
      }
    },
    error => {
      bash.stdin?.end()
      throw error
    },
  )

  async function stop(): Promise<void> {
    // Nothing of this command was left when the frame went to another.
    if (!giveUp()) return
    isStopped = true
    const stopped = bash.stop()
    bash.stdin?.end()
    await stopped
    await abortable(printed, AbortSignal.abort(), drainMs).catch(() => {})
  }
  const waitedMs = (): number => confined?.waitedMs() ?? 0
  const refusal = async (): Promise<string | undefined> => bash.explain?.(output.text)
  const stdin = spec.keepsInput ? bash.stdin : undefined
  return { output, listeners, input: stdin, ended, stop, waitedMs, refusal }
}

async function reportOf({ stderr, endMark }: Frame): Promise<Report> {
  const reader = new ReportReader()
  await stderr.readTo(endMark, bytes => reader.add(bytes))
  return reader.report
}
