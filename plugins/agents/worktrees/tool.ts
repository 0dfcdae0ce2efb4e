import { isUtf8 } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { dirname, join } from 'node:path'
import { type ActiveAgent, type Output, TaploopError, type ToolInputs, textOutput } from 'taploop'
import type { Tool } from 'taploop/kit'
import { below } from 'taploop/kit/permissions'
import { batchTool, isSame, type Step, unifiedDiff } from 'taploop/kit/tools'
import { upTo } from 'taploop/kit/workspace'
import { workOf } from './changes.ts'
import { type Merge, type MergedFile, planMerge } from './merge.ts'
import { type SessionTrees, treesOf } from './session.ts'
import type { Trees } from './trees.ts'
import { reportOf } from './wording.ts'

/** `prepare` adds `plan`, so that the guards, the person and the writes all see one merge. */
type Input = ToolInputs['Merge'] & { readonly plan?: string }

interface Plan extends Merge {
  readonly project: string
  /** Those of `files` that are to be written. */
  readonly writes: readonly MergedFile[]
}

/** A plan is too large for a call's input, which clients are sent. It lasts for its turn at most. */
const plans = new Map<string, Plan>()
const writesOf = ({ plan = '' }: Input): (readonly [string, MergedFile])[] => {
  const { project = '', writes = [] } = plans.get(plan) ?? {}
  return writes.map(file => [join(project, file.path), file])
}

const batch = batchTool<Input>({
  name: 'Merge',
  description:
    "Merges an isolated sub-agent's work tree into the project. With no worktree, lists them.",
  inputSchema: {
    type: 'object',
    properties: {
      worktree: { type: 'string' },
      preview: { type: 'boolean' },
      except: { type: 'array', items: { type: 'string' } },
    },
    additionalProperties: false,
  },
  withPaths: input => input,
  steps: input => writesOf(input).map(([path, file]) => stepOf(path, file)),
  // As in a patch, a file that goes away counts as emptied.
  parts: input =>
    writesOf(input).map(([file_path, { after }]) => ({
      name: 'Write',
      input: { file_path, content: after && isUtf8(after) ? after.toString() : '' },
    })),
})

/** The tool `Merge`. Its files pass the gate, and are written, as those of any batch of edits. */
export const mergeTool: Tool<Input> = {
  ...batch,
  mainOnly: true,
  display: { ...batch.display, subject: ({ worktree }) => worktree ?? 'work trees' },

  async prepare(input, agent) {
    if (!input.worktree || input.preview) return input
    const session = treesOf(agent)
    const plan = await session.use(trees => planOf(input, trees, session, agent))
    const id = randomUUID()
    agent.signal.throwIfAborted()
    plans.set(id, plan)
    agent.signal.addEventListener('abort', () => plans.delete(id))
    return { ...input, plan: id }
  },

  async run(input, context) {
    const { agent } = context
    const { worktree: name, plan: id = '' } = input
    const session = treesOf(agent)
    if (!name) return session.use(trees => session.listing(trees, agent))
    const plan = plans.get(id)
    if (!plan) return session.use(trees => previewOf(input, trees, session, agent))
    try {
      const written = plan.writes.length > 0 ? await batch.run(input, context) : undefined
      const text = await session.use(async trees => {
        const merged = plan.files.map(file => {
          const { path, base: from, theirs: to, ours } = file
          const replaced = plan.writes.includes(file) ? ours.version : undefined
          return { path, from, to, replaced, time: Date.now() }
        })
        await session.recordMerge(trees, name, merged)
        await removeEmptied(trees, plan)
        return reportOf(await shown(plan, trees, session), trees.placeOf(name).top)
      })
      return { ...(typeof written === 'object' && written), ...textOutput('ok', text) }
    } finally {
      plans.delete(id)
    }
  },
}

async function planOf(
  { worktree: name = '', except = [] }: Input,
  trees: Trees,
  session: SessionTrees,
  agent: ActiveAgent,
): Promise<Plan> {
  const { project, workspace } = trees
  const { changes } = await workOf(trees, await session.idleTree(trees, name, agent), agent.signal)
  const excepted = new Set<string>()
  for (const given of except) {
    // Results name a file from the top of the repository, and refusals by its whole path.
    const folders = [project, workspace.root].map(from => workspace.resolve(given, from))
    const named = changes.filter(({ path }) =>
      folders.some(
        each => below(each.replace(/(?<=.)[\\/]$/, ''), join(project, path)) !== undefined,
      ),
    )
    if (named.length === 0)
      throw new TaploopError(
        'invalid_input',
        `"except" names ${given}, which ${name} has not changed.`,
      )
    for (const { path } of named) excepted.add(path)
  }
  const { files, left } = await planMerge(
    trees,
    name,
    changes.filter(({ path }) => !excepted.has(path)),
    agent.signal,
  )
  const writes = files.filter(
    ({ after, ours, mode }) => mode !== undefined || !isSame(after, ours.bytes),
  )
  const skipped = [...excepted].map(path => ({ path, why: 'You left it out.' }))
  return { project, files, writes, left: [...left, ...skipped] }
}

function stepOf(path: string, file: MergedFile): Step {
  const { ours, after, mode } = file
  return {
    path,
    reads: true,
    change(found) {
      if (!isSame(found?.bytes, ours.bytes))
        throw new TaploopError(
          'file_changed',
          `${path} changed while this call was waiting. Merge again.`,
        )
      return { after, mode, remark: remarkOn(file), isCopy: true, summary: '' }
    },
  }
}

function remarkOn({ mode }: MergedFile): string | undefined {
  return mode === undefined
    ? undefined
    : `It ${mode & 0o100 ? 'becomes' : 'is no longer'} executable.`
}

/** The diff that a merge would make, of the files that the agent may read unasked. */
async function previewOf(
  input: Input,
  trees: Trees,
  session: SessionTrees,
  agent: ActiveAgent,
): Promise<Output> {
  const plan = await planOf(input, trees, session, agent)
  const readable = await session.visible(
    trees,
    plan.writes.map(({ path }) => path),
    'contents',
  )
  const diffs: string[] = []
  for (const { path, ours, after } of plan.writes)
    if (readable.has(path)) diffs.push(await unifiedDiff(path, ours.bytes, after))
  const report = reportOf(
    await shown(plan, trees, session),
    trees.placeOf(input.worktree ?? '').top,
    true,
  )
  const text = [report, diffs.join('')].join('\n\n').trim()
  const shownFiles = [...readable].map(path => join(trees.project, path))
  return { ...textOutput('ok', text), details: { shownFiles } }
}

/** A merge without the names that a rule hides. */
async function shown({ files, left }: Merge, trees: Trees, session: SessionTrees): Promise<Merge> {
  const names = await session.visible(
    trees,
    [...files, ...left].map(({ path }) => path),
    'names',
  )
  const named = <Each extends { readonly path: string }>(each: Each): Each =>
    names.has(each.path) ? each : { ...each, path: '(hidden by a rule)' }
  return { files: files.map(named), left: left.map(named) }
}

/** As git does, so that a file can take the place of a folder. */
async function removeEmptied({ workspace, project }: Trees, { writes }: Plan): Promise<void> {
  for (const { path } of writes.filter(({ after }) => !after))
    for (const folder of upTo(dirname(join(project, path)), project)) {
      if (!below(workspace.root, folder)) break
      await workspace.disk?.unlink(folder).catch(() => {})
    }
}
