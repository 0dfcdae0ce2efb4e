import { basename, dirname, join } from 'node:path'
import {
  type ActiveAgent,
  type Agent,
  type Awaitable,
  callsOf,
  type Json,
  type JsonObject,
  messageOf,
  TaploopError,
} from 'taploop'
import { sentMessages, type WorkspaceService, yieldThread } from 'taploop/kit'
import { isSame, readContents, statFile } from './contents.ts'
import { unifiedDiff } from './diff.ts'
import { type Knowledge, knowledgeOf } from './read-hashes.ts'
import { fileServices } from './services.ts'
import { cutMarksIn, firstUnseen, type Position, shownTexts } from './shown.ts'

/** A file as a call finds it. */
export interface Found {
  readonly bytes: Buffer
  readonly mode?: number
  readonly knowledge: Knowledge
  /** The first place that the agent has neither been shown nor written. */
  firstUnseen(): Position | undefined
  /** Whether the agent has been shown this text in one piece, or typed it. */
  knows(text: string): boolean
}

/** What a step would make of a file. */
export interface Change {
  /** `undefined` removes the file. */
  readonly after: Buffer | undefined
  /** Its permission bits, if it is new or they change. */
  readonly mode?: number
  /** For the person: what a diff cannot show. */
  readonly remark?: string
  /** The agent has neither typed nor seen the new contents. */
  readonly isCopy?: true
  /** What it overwrites, if the file exists. An approval holds while this stays the same. */
  readonly replaces?: string
  /** For the model. */
  readonly summary: string
}

/** One change to one file. It finds the file as the steps before it leave it. */
export interface Step {
  readonly path: string
  /** Names it in an error. */
  readonly label?: string
  /** Whether its outcome tells something of a file that the agent never read. */
  readonly reads: boolean
  /**
   * Touches nothing. Throws if the call is bound to fail. `isRepeat` says that a file has changed
   * since the preview, so the result is written only if it `replaces` the same.
   */
  change(found: Found | undefined, isRepeat: boolean): Awaitable<Change>
}

/** A call that changes files. */
export interface Job {
  readonly input: JsonObject
  readonly steps: readonly Step[]
  readonly agent: ActiveAgent
  /** What a diff calls a file. */
  nameOf(path: string): string
}

/** What all the steps make of one file. */
export interface FilePlan {
  /** As the first step named it. */
  readonly path: string
  readonly realPath: string
  readonly found: Found | undefined
  readonly after: Buffer | undefined
  readonly mode?: number
  /** Every step `reads`, so none has given the file's whole text. */
  readonly reads: boolean
  readonly changes: readonly Omit<Change, 'after'>[]
  readonly diff: string
}

/** What a job would do, and the files that this was worked out from, by the paths of its steps. */
export interface Plan {
  readonly files: readonly FilePlan[]
  readonly snapshots: ReadonlyMap<string, Snapshot>
}

interface Snapshot {
  readonly realPath: string
  readonly bytes: Buffer | undefined
  readonly mode?: number
}

const maxTotalBytes = 50_000_000
const maxProblems = 5

/** Works out a job from the files as they are, or as `known` has them. Touches nothing. */
export async function planOf(job: Job, known?: Plan['snapshots']): Promise<Plan> {
  const { input, steps, agent } = job
  const { workspace } = fileServices.of(agent)
  const snapshots = new Map(known)
  const drafts = new Map<string, Omit<FilePlan, 'diff'>>()
  const pause = async (): Promise<void> => {
    await yieldThread()
    agent.signal.throwIfAborted()
  }

  async function take({ path, reads, change }: Step): Promise<void> {
    const { realPath, bytes, mode } = snapshots.get(path) as Snapshot
    const found = drafts.has(realPath)
      ? undefined
      : bytes && { ...foundBy(agent, realPath, bytes), mode }
    const blank = { path, realPath, found, after: bytes, reads: true, changes: [] }
    const draft: Omit<FilePlan, 'diff'> = drafts.get(realPath) ?? blank
    const now = draft.after && { ...(draft.found ?? ownFile), bytes: draft.after }
    const { after, ...told } = await change(now, known !== undefined)
    if (!after) await refuseLink(workspace, path, realPath)
    const changes = [...draft.changes, told]
    const next = { after, changes, mode: told.mode ?? draft.mode, reads: draft.reads && reads }
    drafts.set(realPath, { ...draft, ...next })
  }

  // The model hears of several mistakes at once, so that one more call can repair them all.
  const problems: (readonly [Step, unknown])[] = []
  const unread = new Set<string>()
  for (const step of steps) {
    if (snapshots.has(step.path) || unread.has(step.path)) continue
    try {
      snapshots.set(step.path, await snapshotOf(workspace, step.path))
    } catch (error) {
      problems.push([step, error])
      unread.add(step.path)
    }
    checkTotal([...snapshots.values()].map(({ bytes }) => bytes))
  }
  refuseCutMarks(input, snapshots, agent)
  for (const step of steps.filter(({ path }) => !unread.has(path))) {
    if (problems.length >= maxProblems) break
    await pause()
    await take(step).catch(error => problems.push([step, error]))
    checkTotal([...drafts.values()].map(({ after }) => after))
  }
  if (problems.length > 0) throw joined(problems.slice(0, maxProblems))

  const files: FilePlan[] = []
  for (const draft of drafts.values()) {
    await pause()
    const diff = await unifiedDiff(job.nameOf(draft.path), draft.found?.bytes, draft.after)
    const remarks = draft.changes.map(({ remark }) => (remark ? `\\ ${remark}\n` : ''))
    files.push({ ...draft, diff: diff + remarks.join('') })
  }
  return { files, snapshots }
}

/** The plan for these files as they are now. Throws unless it replaces what the old one did. */
export async function renewed(job: Job, plan: Plan, paths: Iterable<string>): Promise<Plan> {
  const { workspace } = fileServices.of(job.agent)
  const changed = new Map<string, Snapshot>()
  for (const path of paths) {
    const old = plan.snapshots.get(path)
    const realPath = await workspace.realPath(path)
    if (realPath !== old?.realPath) throw overtaken(path)
    const now = await snapshotOf(workspace, path, realPath)
    if (!isSame(now.bytes, old.bytes)) changed.set(path, now)
  }
  if (changed.size === 0) return plan
  const next = await planOf(job, new Map([...plan.snapshots, ...changed]))
  for (const [at, { path, changes }] of next.files.entries())
    if (changes.some(({ replaces }, step) => replaces !== plan.files[at]?.changes[step]?.replaces))
      throw overtaken(path)
  return next
}

/** Whether the file would be other than it is. */
export function alters({ found, after, mode }: FilePlan): boolean {
  return !isSame(found?.bytes, after) || Boolean(after && mode && mode !== found?.mode)
}

/** A file as it is at this moment. */
export async function snapshotOf(
  workspace: WorkspaceService,
  path: string,
  resolved?: string,
): Promise<Snapshot> {
  const realPath = resolved ?? (await workspace.realPath(path))
  const info = await statFile(workspace, path)
  const bytes = info && (await readContents(workspace, path))
  return { realPath, bytes, mode: info?.mode }
}

/** A file that an earlier step of the same call has made. */
const ownFile = { knowledge: 'current', firstUnseen: () => undefined, knows: () => true } as const

function foundBy(agent: Agent, realPath: string, bytes: Buffer): Found {
  const { knowledge, whole } = knowledgeOf(agent, realPath, bytes)
  const messages = sentMessages(agent)
  const typed = (): string[] => messages.flatMap(callsOf).flatMap(({ input }) => textsIn(input))
  return {
    bytes,
    knowledge,
    firstUnseen: () =>
      whole ? undefined : firstUnseen(bytes.toString(), shownTexts(messages, realPath)),
    knows: text =>
      whole || [...shownTexts(messages, realPath), ...typed()].some(known => known.includes(text)),
  }
}

/** A mark that is copied from a result would be written in place of the text that it stands for. */
function refuseCutMarks(input: JsonObject, snapshots: Plan['snapshots'], agent: Agent): void {
  const given = cutMarksIn(textsIn(input).join('\n'))
  if (given.size === 0) return
  const own = cutMarksIn([...snapshots.values()].map(({ bytes }) => bytes).join('\n'))
  const shown = cutMarksIn(shownTexts(agent.messages).join('\n'))
  const mark = [...given].find(each => shown.has(each) && !own.has(each))
  if (!mark) return
  throw new TaploopError(
    'cut_mark',
    `Nothing was written: "${mark}" is not text of a file, but stands for text that you were ` +
      'not shown. Read that text (offset and column show past a cut), or edit only around it. ' +
      'To quote the mark itself, spell its dots as "...".',
  )
}

function textsIn(value: Json | undefined): string[] {
  if (typeof value === 'string') return [value]
  return typeof value === 'object' && value ? Object.values(value).flatMap(textsIn) : []
}

/** A workspace removes the file that a link leads to, which is not what was meant. */
async function refuseLink(workspace: WorkspaceService, path: string, real: string): Promise<void> {
  if (join(await workspace.realPath(dirname(path)), basename(path)) === join(real)) return
  throw new TaploopError('not_a_file', `${path} is a link. Remove or move it with the shell.`)
}

function checkTotal(contents: readonly (Buffer | undefined)[]): void {
  if (contents.reduce((sum, bytes) => sum + (bytes?.length ?? 0), 0) <= maxTotalBytes) return
  throw new TaploopError(
    'file_too_large',
    `The files of one call may have ${maxTotalBytes} bytes together. Make several calls.`,
  )
}

function joined(problems: readonly (readonly [Step, unknown])[]): unknown {
  const lines = problems.map(([{ label }, error]) => (label ? `${label}: ` : '') + messageOf(error))
  return new Error([...new Set(lines)].join('\n'), { cause: problems[0]?.[1] })
}

function overtaken(path: string): TaploopError {
  return new TaploopError(
    'file_changed',
    `${path} changed while this call was waiting, so nothing was written. Read it and try again.`,
  )
}
