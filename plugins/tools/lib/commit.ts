import { messageOf, TaploopError } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import { expectContents, isSame } from './contents.ts'
import { alters, type FilePlan, type Job, type Plan, planOf, renewed, snapshotOf } from './plan.ts'
import { fileServices } from './services.ts'

/**
 * Writes all of a job's files or, by putting back what it has written, none. It holds one file's
 * lock at a time: two paths can share a lock, and a second wait for it would never end.
 */
export async function commit(job: Job, preview: Promise<Plan> | undefined): Promise<Plan> {
  const { steps, agent } = job
  const { workspace } = fileServices.of(agent)
  const written: FilePlan[] = []
  let plan: Plan | undefined
  const current = (paths: Iterable<string>): Promise<Plan> =>
    plan ? renewed(job, plan, paths) : planOf(job)
  try {
    plan = await preview
    let paths = steps.map(({ path }) => path)
    if (steps.length > 1) {
      plan = await current(new Set(paths))
      plan.files.filter(alters).forEach(refuseReadOnly)
      // Removals come last, so that a crash in a move leaves two files, and never none.
      const files = plan.files.toSorted((a, b) => Number(!a.after) - Number(!b.after))
      paths = files.map(({ path }) => path)
    }
    for (const path of paths)
      await workspace.exclusively(path, async () => {
        plan = await current([path])
        const file = plan.files.find(each => each.path === path)
        agent.signal.throwIfAborted()
        if (!file || !alters(file)) return
        await put(workspace, path, file.after, file.mode)
        written.push(file)
      })
    return plan as Plan
  } catch (cause) {
    if (steps.length === 1) throw cause
    throw new Error(`${messageOf(cause)}\n${await rollBack(workspace, written)}`, { cause })
  }
}

function put(
  workspace: WorkspaceService,
  path: string,
  bytes: Buffer | undefined,
  mode: number | undefined,
): Promise<void> {
  if (bytes) expectContents(workspace, bytes)
  return bytes ? workspace.write(path, bytes, mode) : workspace.remove(path)
}

/** The likeliest reason for a write to fail is found before the first one. */
function refuseReadOnly({ path, found }: FilePlan): void {
  if (found?.mode !== undefined && (found.mode & 0o222) === 0)
    throw new TaploopError('file_read_only', `Cannot change ${path}: it is read-only.`)
}

/** Puts files back, unless somebody has changed them since, and tells the model how that went. */
async function rollBack(workspace: WorkspaceService, files: readonly FilePlan[]): Promise<string> {
  const left: string[] = []
  for (const { path, realPath, found, after, mode } of files.toReversed())
    await workspace
      .exclusively(path, async () => {
        const now = await snapshotOf(workspace, path)
        if (now.realPath !== realPath || !isSame(now.bytes, after))
          throw new Error('it has changed again.')
        await put(workspace, path, found?.bytes, after && !mode ? undefined : found?.mode)
      })
      .catch(error => left.push(`${path}: ${messageOf(error)}`))
  if (left.length === 0) return 'No file was changed.'
  return ['These files were changed, and could not be put back:', ...left].join('\n')
}
