import { messageOf, type TaploopError } from 'taploop'
import type { Ask, Catalogue, Greeting, Listed } from './types.ts'

const maxPages = 100
const maxItems = 2000

/** What a server has before it has said anything. */
export const emptyCatalogue: Catalogue = { tools: [], prompts: [], resources: false, problems: [] }

/** Reads a server's tools and prompts. A list that it refuses stays as it was `before`. */
export async function readCatalogue(
  ask: Ask,
  { capabilities, instructions }: Greeting,
  before: Catalogue,
): Promise<Catalogue> {
  const problems: string[] = []
  const read = async (kind: 'tools' | 'prompts'): Promise<readonly Listed[]> => {
    if (!capabilities[kind]) return []
    return readPages(ask, kind, problems).catch((error: TaploopError) => {
      if (error.code !== 'mcp_error') throw error
      problems.push(`It did not list its ${kind}: ${messageOf(error)}`)
      return before[kind]
    })
  }
  const [tools, prompts] = await Promise.all([read('tools'), read('prompts')])
  return { tools, prompts, resources: Boolean(capabilities.resources), instructions, problems }
}

async function readPages(ask: Ask, kind: string, problems: string[]): Promise<Listed[]> {
  const items = new Map<string, Listed>()
  const cursors = new Set<unknown>()
  let nameless = 0
  for (let params = {}; ; ) {
    const { [kind]: page, nextCursor: cursor } = await ask(`${kind}/list`, params)
    for (const item of [page ?? []].flat() as Listed[]) {
      if (typeof item?.name === 'string' && item.name !== '') items.set(item.name, item)
      else nameless++
    }
    if (!cursor && items.size <= maxItems) break
    if (cursors.has(cursor) || cursors.size + 1 >= maxPages || items.size > maxItems) {
      problems.push(
        `Its list of ${kind} is cut short: it repeats a page, or passes ${maxPages} pages or ${maxItems} items.`,
      )
      break
    }
    cursors.add(cursor)
    params = { cursor }
  }
  if (nameless > 0) problems.push(`${nameless} of its ${kind} have no name, and are set aside.`)
  return [...items.values()].slice(0, maxItems)
}
