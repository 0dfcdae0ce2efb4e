import { isAbsolute, relative } from 'node:path'
import {
  type ActiveAgent,
  type Awaitable,
  type JsonObject,
  type Output,
  TaploopError,
  type ToolSpec,
  textOutput,
} from 'taploop'
import {
  type ChangedFile,
  changedFilesOf,
  type Operation,
  type Tool,
  type ToolContext,
} from 'taploop/kit'
import { commit } from './commit.ts'
import { abridged } from './diff.ts'
import { resolvePath } from './paths.ts'
import {
  alters,
  type Change,
  type FilePlan,
  type Found,
  type Job,
  type Plan,
  planOf,
  type Step,
} from './plan.ts'
import { forgetRead, lastRead, type ReadHash, recordRead } from './read-hashes.ts'
import { fileServices } from './services.ts'
import { withSimilarNames } from './similar-names.ts'

/** A tool that changes one file, as a function from the file to the change. */
export interface Changer<Input> extends ToolSpec, Pick<Step, 'reads'> {
  /** The field of its input that names the file. */
  readonly pathKey: keyof Input
  /** As in a `Step`. */
  change(input: Input, found: Found | undefined, isRepeat: boolean): Awaitable<Change>
}

/** A tool that changes several files, whole or not at all. */
export interface BatchChanger<Input> extends ToolSpec, Required<Pick<Tool<Input>, 'parts'>> {
  /** The input with each of its paths resolved. */
  withPaths(input: Input, resolve: (path: string) => string): Input
  steps(input: Input): readonly Step[]
}

const maxParts = 500
/** With JSON's escapes, this still fits a view. */
const maxViewChars = 100_000

/** What the gate was told of a call. A failure of the plan is the call's result. */
interface Preview {
  readonly plan: Promise<Plan>
  readonly operations: Promise<Operation[]>
}

/** By the call's frozen input. */
const previews = (): WeakMap<JsonObject, Preview> => new WeakMap()

/** Adds to a changer what every write needs: a preview, the lock, and the check of its approval. */
export function changeTool<Input extends JsonObject>(changer: Changer<Input>): Tool<Input> {
  const { name, description, inputSchema, pathKey } = changer
  const jobOf = (input: Input, agent: ActiveAgent): Job => {
    const steps = [stepOf(changer, input)]
    return { input, steps, agent, nameOf: path => path }
  }
  return {
    name,
    description,
    inputSchema,
    prepare: async (input, agent) => ({
      ...input,
      [pathKey]: await resolvePath(String(input[pathKey]), agent),
    }),
    operations: (input, agent) => operationsOf(name, jobOf(input, agent)),
    operationsAsPart: input => [{ kind: 'edit', path: String(input[pathKey]) }],
    run: (input, context) =>
      run(jobOf(input, context.agent), context, ([file]) => ({
        diff: file?.diff,
        seen: file?.seen,
      })),
  }
}

/** A call of a changer, as a step. */
export function stepOf<Input>(changer: Changer<Input>, input: Input): Step {
  const path = String(input[changer.pathKey])
  return { path, reads: changer.reads, change: (...args) => changer.change(input, ...args) }
}

/** The same as `changeTool`, for several files. The tool comes and goes with `Edit`. */
export function batchTool<Input extends JsonObject>(changer: BatchChanger<Input>): Tool<Input> {
  const { withPaths, steps, parts, ...spec } = changer
  const jobOf = (input: Input, agent: ActiveAgent): Job => {
    const { root } = fileServices.of(agent).workspace
    return { input, steps: steps(input), agent, nameOf: path => diffName(path, root) }
  }
  return {
    ...spec,
    variantOf: 'Edit',
    display: {
      kind: 'edit',
      subject(input) {
        const [first = '', ...others] = new Set(steps(input).map(({ path }) => path))
        return others.length > 0 ? `${first} and ${others.length} more` : first
      },
      result(output) {
        const diff = changedFilesOf(output).reduce((all, file) => all + file.diff, '')
        return diff ? { type: 'diff', diff: abridged(diff, maxViewChars) } : undefined
      },
    },
    async prepare(input, agent) {
      if (parts(input).length > maxParts)
        throw new TaploopError('invalid_input', `One call takes ${maxParts} edits. Make several.`)
      const resolved = new Map<string, string>()
      withPaths(input, path => {
        resolved.set(path, path)
        return path
      })
      for (const path of resolved.keys()) resolved.set(path, await resolvePath(path, agent))
      return withPaths(input, path => resolved.get(path) ?? path)
    },
    parts,
    operations: (input, agent) => operationsOf(spec.name, jobOf(input, agent)),
    run: (input, context) =>
      run(jobOf(input, context.agent), context, files => ({ changedFiles: files })),
  }
}

/** From the workspace's root. Readers of a diff would take a leading `a/` or `b/` for git's. */
function diffName(path: string, root: string): string {
  const name = relative(root, path)
  if (/^\.\.([\\/]|$)/.test(name) || isAbsolute(name)) return path
  return /^[ab]\//.test(name) ? `./${name}` : name
}

function operationsOf(name: string, job: Job): Promise<Operation[]> {
  const { input, agent } = job
  const known = agent.state(previews).get(input)
  if (known) return known.operations
  const plan = planOf(job)
  const operations = plannedOperations(name, job, plan)
  agent.state(previews).set(input, { plan, operations })
  return operations
}

/** Nothing is allowed yet, so this never throws: a failure waits in the preview for `run`. */
async function plannedOperations(
  name: string,
  job: Job,
  preview: Promise<Plan>,
): Promise<Operation[]> {
  const { input, steps, agent } = job
  const { workspace, permissions } = fileServices.of(agent)
  const plan = await preview.catch(() => undefined)
  const paths = [...new Set(steps.map(({ path }) => path))]
  const areReal = paths.every(path => plan?.snapshots.get(path)?.realPath === path)
  const readUnasked = await permissions.visible(
    { paths, root: workspace.root, reveals: 'contents', areReal },
    { call: { id: 'preview', name, input }, agent, signal: agent.signal },
  )
  return paths.flatMap(path => {
    const file = plan?.files.find(each => each.realPath === plan.snapshots.get(path)?.realPath)
    const read: Operation = { kind: 'read', path }
    const edit: Operation = { kind: 'edit', path, diff: file?.diff }
    // If nothing is written now, the file may still change before the call runs.
    if (readUnasked.length === paths.length)
      return file && (alters(file) || steps.length > 1) ? [edit] : [read]
    // The same whatever a file holds, or a refusal would tell whether a guess at it was right.
    const reveals = steps.some(step => step.path === path && step.reads)
    return reveals && !readUnasked.includes(path) ? [read, edit] : [edit]
  })
}

type Written = ChangedFile & { readonly seen?: ReadHash; readonly unseen?: string }

async function run(
  job: Job,
  context: ToolContext,
  detailsOf: (files: Written[]) => JsonObject,
): Promise<Output> {
  const { input, agent } = job
  const preview = agent.state(previews).get(input)?.plan
  agent.state(previews).delete(input)
  const { files } = await commit(job, preview).catch(async error => {
    const needed = job.steps.filter(({ reads }) => reads).map(({ path }) => path)
    throw await withSimilarNames(error, needed, context)
  })
  const written = files.map((file): Written => {
    const { path, realPath, diff, after } = file
    if (after) return { path, diff, seen: noteWritten(file, after, agent) }
    forgetRead(agent, realPath)
    return { path, diff, removed: true, unseen: realPath }
  })
  const summaries = files.flatMap(({ changes }) => changes.map(({ summary }) => summary))
  return { ...textOutput('ok', summaries.join('\n')), details: detailsOf(written) }
}

/** Edits of files that were seen only in part. Until the next read, the history tells no more. */
const editedInPart = new WeakSet<ReadHash>()

/** An edit shows the agent nothing of the rest, so it must not clear the way for a Write. */
function noteWritten(file: FilePlan, after: Buffer, agent: ActiveAgent): ReadHash | undefined {
  const { realPath, found, reads, changes } = file
  if (changes.some(({ isCopy }) => isCopy)) return undefined
  if (reads && found?.knowledge !== 'current') return undefined
  if (!reads) return recordRead(agent, realPath, after, 'written')
  const last = lastRead(agent, realPath)
  const isPart = (last && editedInPart.has(last)) || found?.firstUnseen()
  const seen = recordRead(agent, realPath, after, isPart ? 'edited' : 'edited-whole')
  if (isPart) editedInPart.add(seen)
  return seen
}
