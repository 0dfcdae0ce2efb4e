import {
  type ActiveAgent,
  type Awaitable,
  type Output,
  TaploopError,
  type ToolInputs,
  textOutput,
} from 'taploop'
import { objectSchema, type Tool } from 'taploop/kit'
import { judge, type MayShow } from './denials.ts'
import { excerptsOf } from './excerpts.ts'
import { type Memory, memories } from './memory.ts'
import { shownOf } from './passages.ts'
import { passagePage, resultPage, withAdmittedImages } from './read.ts'
import type { Found } from './search.ts'
import { listOf } from './wording.ts'

type Input = ToolInputs['Recall']

interface Job {
  readonly agent: ActiveAgent
  readonly memory: Memory
  readonly mayShow: MayShow
}

/** The tool `Recall`. */
export const recallTool: Tool<Input> = {
  name: 'Recall',
  description:
    'Finds what was said, read or run earlier, also if it has left your context. Give query (likely words, with synonyms), or the id of a passage or call.',
  inputSchema: objectSchema({
    query: { type: 'string', maxLength: 1000 },
    id: { type: 'string' },
    offset: { type: 'integer', minimum: 0 },
  }),
  readOnly: true,
  display: { kind: 'search', subject: ({ query, id }) => query || id || '' },
  operations: () => [],
  async run(input, { agent }) {
    const session = memories.of(agent)
    const mayShow = judge(session.context, agent)
    const output = await session.use(agent, memory => answer(input, { agent, memory, mayShow }))
    return withAdmittedImages(output, agent)
  },
}

/** Models that must fill in every field send an empty text, or 0, for one that they do not mean. */
function answer({ query, id, offset }: Input, job: Job, before = Infinity): Promise<Output> {
  if (id && !query) return read(id, offset, job, before)
  if (query?.trim() && !id && !offset) return search(query, job)
  throw new TaploopError('invalid_input', 'Give either a query, or an id with an optional offset.')
}

async function read(
  id: string,
  offset: number | undefined,
  job: Job,
  before: number,
): Promise<Output> {
  const { agent, memory, mayShow } = job
  const past = await memory.past(agent)
  const call = past.calls.get(id)
  if (call?.result && call.seq < before && (await mayShow(call.result))) {
    if (call.name !== recallTool.name) return resultPage(call, call.result, offset, agent)
    // It is answered afresh, since what it showed then may have been denied since.
    return answer({ ...call.input, ...(offset && call.input.id && { offset }) }, job, call.seq)
  }
  const [, itemId = '', start] = /^(\d+\.\d+)\.(\d+)$/.exec(id) ?? []
  const item = past.byId.get(itemId)
  if (item && item.call?.name !== recallTool.name && (await mayShow(item)))
    return passagePage(item, Number(start), offset, agent)
  // The same for what is denied as for what never was.
  throw new TaploopError('invalid_input', `Nothing that you can recall has the id "${id}".`)
}

async function search(query: string, job: Job, isFresh = false): Promise<Output> {
  const { agent, memory, mayShow } = job
  const index = await memory.search(agent)
  const find = async (passes: MayShow): Promise<Found[][]> =>
    excerptsOf(await index.matches(query, passes, agent.signal), index.passages)
  const isAllowed = ({ item }: Found): Promise<boolean> => mayShow(item)
  // The gate takes its time and seldom denies, so at first it judges only what would be shown.
  const best = await find(async () => true)
  let excerpts = await filtered(best, isAllowed)
  if (excerpts.flat().length < best.flat().length)
    excerpts = await filtered(await find(mayShow), isAllowed)

  const isCurrent = ({ item, shown }: Found): boolean => {
    const now = shownOf(item, agent)
    return now.text === shown.text && now.source === shown.source
  }
  const current = await filtered(excerpts, isCurrent)
  if (isFresh || current.flat().length === excerpts.flat().length)
    return textOutput('ok', listOf(current))
  // The redactors have changed, and even a hit would tell of what they now hide.
  memory.dropIndex()
  return search(query, job, true)
}

async function filtered(
  excerpts: readonly Found[][],
  passes: (found: Found) => Awaitable<boolean>,
): Promise<Found[][]> {
  const kept: Found[][] = []
  for (const excerpt of excerpts) {
    const parts: Found[] = []
    for (const found of excerpt) if (await passes(found)) parts.push(found)
    if (parts.length > 0) kept.push(parts)
  }
  return kept
}
