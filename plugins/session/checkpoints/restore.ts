import { isDeepStrictEqual } from 'node:util'
import { type ActiveAgent, type Entry, messagesOf, TaploopError } from 'taploop'
import type { Restoration, Rewind, RewindGap, RewindOutcome, RewindRequest } from 'taploop/kit'
import { appendNote, inOrder } from 'taploop/kit'
import { prepareSteps } from './apply.ts'
import { recordedPath, withoutFolders } from './listing.ts'
import { planFiles, type Step } from './plan.ts'
import { hiddenAmong } from './secrets.ts'
import { changing, type Setup } from './setup.ts'
import { inputOf, type Turn } from './timeline.ts'
import { caughtUp } from './watcher.ts'
import { conflictOf, explained, noteOf } from './wording.ts'

interface RestorePlan {
  readonly restoration: Restoration
  readonly turn: Turn
  readonly log: readonly Entry[]
  /** All that it has looked at. */
  readonly paths: readonly string[]
  readonly steps: readonly Step[]
  readonly outcome: RewindOutcome
}

/** Answers an action. It claims a turn, unless it is a dry run. */
export async function restoreInTurn(setup: Setup, request: RewindRequest): Promise<RewindOutcome> {
  if (request.dryRun)
    return caughtUp(setup).then(async () => (await planRestore(setup, request)).outcome)
  let work: Promise<RewindOutcome> | undefined
  const turn = setup.main.claim(async agent => {
    work = restore(setup, request, agent)
    await work
    agent.end({ status: 'done', text: '' })
  })
  if (!turn) throw busy('A turn is running. Await it or interrupt it')
  const { error } = await turn
  if (work) return work
  throw new TaploopError(error?.code ?? 'turn_ended', error?.message ?? 'It was interrupted.')
}

/** Reverts or rewinds, in a turn that was claimed for it. */
export function restore(
  setup: Setup,
  request: RewindRequest,
  agent: ActiveAgent,
): Promise<RewindOutcome> {
  return inOrder(setup, async () => {
    const { restoration, turn, log, paths, steps, outcome } = await planRestore(setup, request)
    if (request.dryRun || outcome.status === 'conflict') return outcome
    if (restoration.what === 'files' && steps.length === 0) return { ...outcome, status: 'done' }

    const writeFiles = await prepareSteps(setup, steps, agent)
    const denied = await hiddenAmong(setup, paths, setup.workspace.root, agent, {
      reveals: 'names',
    })
    agent.signal.throwIfAborted()
    await writeFiles()
    if (restoration.what !== 'files')
      await agent.append({ type: 'splice', ...spliceTo(turn, log, agent) })
    const note = noteOf(outcome, restoration, denied)
    if (note) await appendNote(agent, 'checkpoints', note)
    await agent.append({ type: 'checkpoint.restored', ...restoration })

    const done = { ...outcome, status: 'done', undo: agent.turnId } as const
    agent.emit({ type: 'checkpoint.restored', ...restoration, ...done })
    return done
  })
}

/** Checks everything, and changes nothing. */
async function planRestore(setup: Setup, request: RewindRequest): Promise<RestorePlan> {
  const { id, what, force, alone } = request
  const turns = setup.timeline.since(id)
  const [turn] = turns
  const path = request.path && (await recordedPath(setup, turn, request.path))
  const plans = what === 'conversation' ? [] : await planFiles(setup, turns, { path, alone })

  const inUse = plans.find(plan => setup.main.state(changing).has(plan.path))
  if (inUse) throw busy(`A call is changing ${inUse.path}. Wait for it to end`)
  const steps = plans.flatMap(({ step }) => step ?? [])
  const conflicts = plans.flatMap(plan =>
    plan.conflict ? conflictOf(plan.path, plan.conflict) : [],
  )
  const fileGaps = plans.flatMap(({ gap, path }) => (gap ? { kind: gap, subject: path } : []))
  const [obstacle] = explained(fileGaps)
  if (path && obstacle && steps.length === 0 && (force || conflicts.length === 0))
    throw new TaploopError('cannot_revert', obstacle.message)

  const tasks = setup.tasks.map(
    ({ description }): RewindGap => ({ kind: 'task', subject: description }),
  )
  const log = what === 'files' ? [] : await setup.readLog()
  const outcome: RewindOutcome = {
    status: conflicts.length > 0 && !force ? 'conflict' : 'ready',
    files: withoutFolders(steps, ({ now, to }) => [now.state, to]).map(
      ({ path, to, presumed }) => ({
        path,
        action: to.type === 'absent' ? 'remove' : 'restore',
        ...(presumed && { presumed }),
      }),
    ),
    conflicts,
    cannotUndo: explained([
      ...fileGaps,
      ...tasks,
      ...(alone ? [turn] : turns).flatMap(({ gaps }) => gaps),
    ]),
    ...(what !== 'files' && { input: inputOf(turn, log) }),
  }
  const paths = plans.map(plan => plan.path)
  return {
    restoration: { id, what, ...(path && { path }), ...(alone && { alone }) },
    turn,
    log,
    paths,
    steps,
    outcome,
  }
}

/** Leaves the messages that both histories start with in place, so the log does not repeat them. */
function spliceTo({ seq }: Turn, log: readonly Entry[], { messages: now }: ActiveAgent): Rewind {
  const through = seq - 1
  const then = messagesOf(log.slice(0, through))
  const differing = then.findIndex((message, index) => !isDeepStrictEqual(message, now[index]))
  const start = differing < 0 ? then.length : differing
  return { start, end: now.length, messages: then.slice(start), reason: 'rewind', through }
}

function busy(problem: string): TaploopError {
  return new TaploopError('session_busy', `${problem} before you revert or rewind.`)
}
