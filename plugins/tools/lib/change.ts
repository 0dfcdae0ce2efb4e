import {
  type ActiveAgent,
  type Agent,
  type Awaitable,
  callsOf,
  type JsonObject,
  type Output,
  TaploopError,
  type ToolSpec,
  textOutput,
} from 'taploop'
import type { Operation, Tool } from 'taploop/kit'
import { bufferOf, maxFileBytes, statFile } from './contents.ts'
import { unifiedDiff } from './diff.ts'
import { type Knowledge, knowledgeOf, recordRead } from './read-hashes.ts'
import { fileServices } from './services.ts'
import { cutMarksIn, firstUnseen, type Position, shownTexts } from './shown.ts'

/** A file as a call finds it. */
export interface Found {
  readonly bytes: Buffer
  readonly knowledge: Knowledge
  /** The first place that the agent has neither been shown nor written. */
  firstUnseen(): Position | undefined
  /** Whether the agent has been shown this text in one piece, or typed it. */
  knows(text: string): boolean
}

/** What a call would make of a file. */
export interface Change {
  readonly after: Buffer
  /** What it overwrites, if the file exists. An approval holds while this stays the same. */
  readonly replaces?: string
  /** For the model. */
  readonly summary: string
}

/** A tool that changes one file, as a function from the file to the change. */
export interface Changer<Input> extends ToolSpec {
  /** The field of its input that names the file. */
  readonly pathKey: keyof Input
  /** Whether its outcome tells something of a file that the agent never read. */
  readonly reads: boolean
  /**
   * Touches nothing. Throws if the call is bound to fail. `isRepeat` says that the file has changed
   * since the preview, so the result is written only if it `replaces` the same.
   */
  change(input: Input, found: Found | undefined, isRepeat: boolean): Awaitable<Change>
}

interface Plan extends Change {
  readonly realPath: string
  readonly found: Found | undefined
  readonly diff: string
}

/** What the gate was told, by the call's frozen input. A failure here is the call's result. */
const previews = (): WeakMap<JsonObject, Promise<Plan>> => new WeakMap()

/** Adds to a changer what every write needs: a preview, the lock, and the check of its approval. */
export function changeTool<Input extends JsonObject>(changer: Changer<Input>): Tool<Input> {
  const { name, description, inputSchema, pathKey } = changer
  return {
    name,
    description,
    inputSchema,
    prepare: (input, agent) => ({
      ...input,
      [pathKey]: fileServices.of(agent).workspace.resolve(String(input[pathKey])),
    }),
    operations: (input, agent) => operationsOf(changer, input, agent),
    run: (input, { agent }) => run(changer, input, agent),
  }
}

/** Nothing is allowed yet, so this never throws: a failure waits in the preview for `run`. */
async function operationsOf<Input extends JsonObject>(
  changer: Changer<Input>,
  input: Input,
  agent: ActiveAgent,
): Promise<Operation[]> {
  const { workspace, permissions } = fileServices.of(agent)
  const path = String(input[changer.pathKey])
  const preview = agent.state(previews).get(input) ?? planFor(changer, input, agent)
  agent.state(previews).set(input, preview)
  const plan = await preview.catch(() => undefined)
  const read: Operation = { kind: 'read', path }
  const edit: Operation = { kind: 'edit', path, diff: plan?.diff }
  const readUnasked = await permissions.visible(
    { paths: [path], root: workspace.root, reveals: 'contents' },
    { call: { id: 'preview', name: changer.name, input }, agent, signal: agent.signal },
  )
  if (readUnasked.length > 0) return plan && alters(plan) ? [edit] : [read]
  // The same whatever the file holds, or a refusal would tell whether a guess at it was right.
  return changer.reads ? [read, edit] : [edit]
}

async function run<Input extends JsonObject>(
  changer: Changer<Input>,
  input: Input,
  agent: ActiveAgent,
): Promise<Output> {
  const { workspace } = fileServices.of(agent)
  const path = String(input[changer.pathKey])
  const waiting = agent.state(previews)
  const preview = await waiting.get(input)?.finally(() => waiting.delete(input))
  return workspace.exclusively(path, async () => {
    const plan = await planFor(changer, input, agent, preview)
    const { realPath, found, after, summary, diff } = plan
    agent.signal.throwIfAborted()
    if (alters(plan)) await workspace.write(path, after)
    // An edit shows the agent nothing of the rest, so it must not clear the way for a Write.
    const isCurrent = !changer.reads || found?.knowledge === 'current'
    const whole = !changer.reads || (isCurrent && !found?.firstUnseen())
    const seen = isCurrent ? recordRead(agent, realPath, after, whole) : undefined
    return { ...textOutput('ok', summary), details: { diff, seen } }
  })
}

async function planFor<Input extends JsonObject>(
  changer: Changer<Input>,
  input: Input,
  agent: ActiveAgent,
  preview?: Plan,
): Promise<Plan> {
  const { workspace } = fileServices.of(agent)
  const path = String(input[changer.pathKey])
  const realPath = await workspace.realPath(path)
  if (preview && preview.realPath !== realPath) throw overtaken(path)
  const bytes = (await statFile(workspace, path)) && (await workspace.read(path, maxFileBytes))
  const found = bytes && foundBy(agent, realPath, bufferOf(bytes))
  if (preview && found && preview.found?.bytes.equals(found.bytes)) return preview
  refuseCutMarks(input, found, agent)
  const planned = await changer.change(input, found, preview !== undefined)
  if (preview && preview.replaces !== planned.replaces) throw overtaken(path)
  const diff = await unifiedDiff(path, found?.bytes, planned.after)
  return { ...planned, realPath, found, diff }
}

function foundBy(agent: Agent, realPath: string, bytes: Buffer): Found {
  const { knowledge, whole } = knowledgeOf(agent, realPath, bytes)
  const { messages } = agent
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
function refuseCutMarks(input: JsonObject, found: Found | undefined, agent: Agent): void {
  const given = cutMarksIn(textsIn(input).join('\n'))
  if (given.size === 0) return
  const own = cutMarksIn(found?.bytes.toString() ?? '')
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

function textsIn(input: JsonObject): string[] {
  return Object.values(input).filter(value => typeof value === 'string')
}

function alters({ found, after }: Plan): boolean {
  return !found?.bytes.equals(after)
}

function overtaken(path: string): TaploopError {
  return new TaploopError(
    'file_changed',
    `${path} changed while this call was waiting, so nothing was written. Read it and try again.`,
  )
}
