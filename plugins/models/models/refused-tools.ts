import { hash } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import type { ModelRequest, ToolSpec } from 'taploop'
import type { Adapter, ModelSettings } from 'taploop/kit'
import { ModelError, textPart } from 'taploop/kit/models'
import { simpleSchema } from './simple-schema.ts'

/** What is done about a tool that a server refused, and the refusal, without secrets. */
interface Remedy {
  readonly type: 'simplified' | 'set_aside'
  readonly reason: string
}

/** A request's tools as its server takes them. */
export interface FittedTools {
  readonly tools: readonly ToolSpec[]
  readonly changes: readonly (Remedy & { readonly name: string })[]
}

/** Servers can define any number of tools, and an engine must not grow with them. */
const kept = 2000

/** The tools that one model's server has refused, known by their whole definitions. Immutable. */
export class RefusedTools {
  readonly #remedies: ReadonlyMap<string, Remedy>
  /** The same list gives the same list, so that an adapter serialises it once. */
  readonly #fitted = new WeakMap<readonly ToolSpec[], FittedTools>()

  constructor(remedies: readonly (readonly [string, Remedy])[] = []) {
    this.#remedies = new Map(remedies.slice(-kept))
  }

  fit(tools: readonly ToolSpec[]): FittedTools {
    if (this.#remedies.size === 0) return { tools, changes: [] }
    const fitted = this.#fitted.get(tools) ?? {
      tools: Object.freeze(tools.flatMap(tool => this.#asSent(tool) ?? [])),
      changes: tools.flatMap(tool => {
        const remedy = this.#remedies.get(keyOf(tool))
        return remedy ? { ...remedy, name: tool.name } : []
      }),
    }
    if (Object.isFrozen(tools)) this.#fitted.set(tools, fitted)
    return fitted
  }

  /** With what another request has found out. */
  and(other: RefusedTools): RefusedTools {
    return new RefusedTools([...new Map([...this.#remedies, ...other.#remedies])])
  }

  /**
   * The next thing to try after a refusal, if there is one. The tools that its `words` name, or else
   * all, get simpler schemas. After that a tool is set aside, but only if it is refused by itself.
   */
  async after(
    tools: readonly ToolSpec[],
    { words, reason }: { readonly words: string; readonly reason: string },
    refuses: (tools: readonly ToolSpec[]) => Promise<boolean>,
  ): Promise<RefusedTools | undefined> {
    const sent = tools.filter(tool => this.#asSent(tool))
    const named = namedIn(words, sent)
    const remedied = (type: Remedy['type'], chosen: readonly ToolSpec[]): RefusedTools =>
      this.and(new RefusedTools(chosen.map(tool => [keyOf(tool), { type, reason }])))
    const refused = (some: readonly ToolSpec[]): Promise<boolean> => refuses(this.fit(some).tools)

    for (const suspects of named.length > 0 ? [named, sent] : [sent]) {
      const complex = suspects.filter(
        tool => this.#asSent(tool) === tool && !isDeepStrictEqual(simplified(tool), tool),
      )
      if (complex.length > 0) return remedied('simplified', complex)
      const culprits = await bisect(suspects, refused)
      // A server that takes no tool at all has another fault, which a turn without tools would hide.
      if (culprits.length > 0 && (suspects === named || culprits.length < sent.length))
        return remedied('set_aside', culprits)
    }
    return undefined
  }

  #asSent(tool: ToolSpec): ToolSpec | undefined {
    const type = this.#remedies.get(keyOf(tool))?.type
    if (type === 'set_aside') return undefined
    return type ? simplified(tool) : tool
  }
}

/** Whether a server refuses these tools, found out with as small a request as there can be. */
export async function refusesTools(
  { adapter, settings }: { readonly adapter: Adapter; readonly settings: ModelSettings },
  { purpose, signal, onDelta }: ModelRequest,
  tools: readonly ToolSpec[],
): Promise<boolean> {
  const messages = [{ role: 'user', content: [textPart('Say OK.')] }] as const
  const prompt = { system: [], tools, messages, maxOutputTokens: 16 }
  try {
    await adapter.stream({ ...prompt, purpose, signal, onDelta() {} }, settings)
    onDelta({ type: 'progress' })
    return false
  } catch (error) {
    if (!(error instanceof ModelError)) throw error
    if (error.objection !== 'tool' && error.code !== 'empty_reply') throw error
    return error.objection === 'tool'
  }
}

/** The tools that are refused alone. The lists that get through do not overlap, which bounds the cost. */
async function bisect(
  tools: readonly ToolSpec[],
  refused: (tools: readonly ToolSpec[]) => Promise<boolean>,
): Promise<readonly ToolSpec[]> {
  if (tools.length === 0 || !(await refused(tools))) return []
  if (tools.length === 1) return tools
  const half = Math.ceil(tools.length / 2)
  const first = await bisect(tools.slice(0, half), refused)
  return [...first, ...(await bisect(tools.slice(half), refused))]
}

/** OpenAI gives a name, Anthropic `tools.3`, and Gemini `tools[0].function_declarations[3]`. */
function namedIn(words: string, tools: readonly ToolSpec[]): ToolSpec[] {
  const names = [...words.matchAll(/\b(?:function|tool) [\\'"`]*([\w-]+)/gi)].map(
    ([, name]) => name,
  )
  const places = [
    ...words.matchAll(/\btools[.[](\d+)(?:\]\.function_?declarations\[(\d+))?/gi),
  ].map(([, group, index = 0]) => Number(group) + Number(index))
  return tools.filter(({ name }, index) => names.includes(name) || places.includes(index))
}

function simplified(tool: ToolSpec): ToolSpec {
  return { ...tool, inputSchema: simpleSchema(tool.inputSchema) }
}

function keyOf({ name, description, inputSchema }: ToolSpec): string {
  return hash('sha256', JSON.stringify([name, description, inputSchema]), 'base64')
}
