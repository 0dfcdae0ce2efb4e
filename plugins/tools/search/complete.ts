import { join, sep } from 'node:path'
import { type ActiveAgent, type Agent, abortable } from 'taploop'
import {
  defineAction,
  defineSessionValue,
  objectSchema,
  type PathCompletions,
  scheduledTenant,
  yieldThread,
} from 'taploop/kit'
import { find, newSearch, type Search } from './walk.ts'

/** The main agent of each session, as a search outside any turn needs it. */
export const searchers = defineSessionValue<ActiveAgent>()

/** How long a list of files is used, which is about as long as one path takes to type. */
const freshMs = 5000
/** How long an answer waits for the list, and how long the list may take. */
const [waitMs, listMs] = [3000, 20_000]
const maxFiles = 500_000
/** How many of a folder's files are tried, to find one that may be known of. */
const maxWitnesses = 10

/** The workspace's files and folders by relative path, before the gate has seen any. */
interface Index {
  readonly id: symbol
  /** The main agent of its session. */
  readonly owner: Agent
  /** The files that show each path to exist: a file itself, and a folder's first few. */
  readonly paths: Map<string, readonly string[] | undefined>
  /** Resolves when nothing more is added, and says whether that is all. */
  readonly isWhole: Promise<boolean>
}

/** One index for each tenant, however many sessions it has: no limit counts these bytes. */
const latest = new Map<string | undefined, Index>()

/** The action `path.complete`. */
export const completePath = defineAction({
  name: 'path.complete',
  description: "Find the workspace's files and folders that fit part of a path, best first.",
  access: 'read',
  schema: objectSchema(
    {
      text: { type: 'string', maxLength: 1000 },
      limit: { type: 'integer', minimum: 1, maximum: 200 },
    },
    'text',
  ),
  run: ({ text, limit = 50 }, main) => complete(text, limit, main),
})

async function complete(text: string, limit: number, main: Agent): Promise<PathCompletions> {
  const agent = searchers.of(main)
  const call = { id: 'path.complete', name: 'Glob', input: { pattern: '*' } }
  const search = await newSearch({ call, agent, signal: agent.signal })
  const tenant = scheduledTenant()
  if (latest.get(tenant)?.owner !== main) startIndex(search, main, tenant)
  const { paths, isWhole } = latest.get(tenant) as Index
  const late = AbortSignal.timeout(waitMs)
  const incomplete = !(await abortable(isWhole, late).catch(error => {
    if (!late.aborted) throw error
  }))

  const { root } = search.workspace
  const shown: string[] = []
  for (const path of inOrder(await ranked([...paths.keys()], text))) {
    const files = (paths.get(path) ?? [path]).map(file => join(root, file))
    const findings = { paths: files, root, reveals: 'names' } as const
    if ((await search.permissions.visible(findings, search.context)).length > 0) shown.push(path)
    if (shown.length === limit) break
  }
  return { paths: shown, ...(incomplete && { incomplete }) }
}

function startIndex(search: Search, owner: Agent, tenant: string | undefined): void {
  const id = Symbol()
  const isKept = (): boolean => latest.get(tenant)?.id === id
  const forget = (): boolean => isKept() && latest.delete(tenant)
  const { paths, isWhole } = indexOf(search, isKept)
  latest.set(tenant, { id, owner, paths, isWhole })
  isWhole.then(() => setTimeout(forget, freshMs).unref(), forget)
}

function indexOf(search: Search, isKept: () => boolean): Pick<Index, 'paths' | 'isWhole'> {
  const { root } = search.workspace
  const paths = new Map<string, string[] | undefined>()
  const skipped = join(root, sep).length

  function add(file: string): void {
    // Such a name cannot be written as a mention.
    if (/["\p{Cc}\p{Bidi_Control}]/u.test(file)) return
    paths.set(file, undefined)
    for (let end = file.lastIndexOf('/'); end > 0; end = file.lastIndexOf('/', end - 1)) {
      const witnesses = paths.get(file.slice(0, end + 1)) ?? []
      if (witnesses.length === maxWitnesses) return
      paths.set(file.slice(0, end + 1), [...witnesses, file])
    }
  }

  async function fill(): Promise<boolean> {
    const query = { root, reveals: 'names', isBulk: true } as const
    const deadline = Date.now() + listMs
    for await (const hits of (await find(search, query)).hits) {
      await yieldThread()
      for (const { path } of hits) add(path.slice(skipped).replaceAll(sep, '/'))
      if (paths.size > maxFiles || Date.now() > deadline || !isKept()) return false
    }
    return true
  }
  return { paths, isWhole: fill() }
}

/** The paths with a name that starts with the text, then those that hold it, or else its letters. */
async function ranked(paths: readonly string[], text: string): Promise<string[][]> {
  const wanted = text.toLowerCase().replace(/^\.\//, '')
  // By length, so that only the groups that are shown have to be sorted.
  const [starting, holding, scattered]: [string[][], string[][], string[][]] = [[], [], []]
  for (const [at, path] of paths.entries()) {
    if (at % 2000 === 0) await yieldThread()
    const lower = path.toLowerCase()
    const starts = lower.startsWith(wanted) || lower.includes(`/${wanted}`)
    const group = starts ? starting : lower.includes(wanted) ? holding : scattered
    if (group === scattered && !hasInOrder(lower, wanted)) continue
    if (!group[path.length]?.push(path)) group[path.length] = [path]
  }
  return [starting, holding, scattered].flat()
}

function* inOrder(groups: readonly string[][]): Generator<string> {
  for (const group of groups) yield* group.sort()
}

function hasInOrder(text: string, letters: string): boolean {
  let from = 0
  for (const letter of letters) {
    from = text.indexOf(letter, from) + 1
    if (from === 0) return false
  }
  return true
}
