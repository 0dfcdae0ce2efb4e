import {
  type ActiveAgent,
  type Agent,
  type Call,
  messageOf,
  type Output,
  TaploopError,
  type ToolSpec,
} from 'taploop'
import type { Tool, ToolRegistry } from 'taploop/kit'
import {
  checkSchema,
  Permissions,
  type ServiceHook,
  serviceHook,
  type ToolHooks,
} from 'taploop/kit'

type OutputArgs = [output: Output, call: Call, agent: ActiveAgent]

interface Filter {
  readonly test: (name: string) => boolean
  readonly callable: boolean
}

/** Most tools exist once for the engine, and so its sessions share their specs. */
const sharedSpecs = new WeakMap<Tool, ToolSpec>()

function specOf(tool: Tool): ToolSpec {
  const { name, description, inputSchema } = tool
  const known = sharedSpecs.get(tool)
  if (known?.description === description && known.inputSchema === inputSchema) return known
  const spec = Object.freeze({ name, description, inputSchema })
  sharedSpecs.set(tool, spec)
  return spec
}

/** A session's tools, by name. */
export class Registry implements ToolRegistry {
  readonly #tools = new Map<string, Tool>()
  #filters: readonly Filter[] = []
  readonly #gated: boolean
  /** One list per set of traits until the tools change, so an adapter serialises it once. */
  #specs: WeakMap<object, readonly ToolSpec[]> | undefined
  #output: ServiceHook<OutputArgs, Output | undefined> | undefined

  constructor(gated: boolean) {
    this.#gated = gated
  }

  /** Made on first use, since most sessions have no plugin that taps them. */
  get hooks(): ToolHooks {
    this.#output ??= serviceHook<OutputArgs, Output | undefined>('waterfall', 'tools.output', [
      'output',
      'call',
      'agent',
    ])
    return { output: this.#output }
  }

  /** An output as the taps of `hooks.output` leave it. */
  async finalOutput(output: Output, call: Call, agent: ActiveAgent): Promise<Output> {
    return (await this.#output?.promise(output, call, agent)) ?? output
  }

  register<Input>(typed: Tool<Input>): () => void {
    const tool = typed as unknown as Tool
    const problem = this.#problemWith(tool)
    if (problem) throw new TaploopError('invalid_tool', `The tool "${tool.name}" ${problem}`)
    this.#tools.set(tool.name, tool)
    this.#specs = undefined
    return () => {
      if (this.#tools.get(tool.name) === tool) this.#tools.delete(tool.name)
      this.#specs = undefined
    }
  }

  get(name: string, { traits, parentId }: Agent): Tool | undefined {
    if (this.#filters.some(({ test, callable }) => !callable && test(name))) return undefined
    const tool = !traits.tools || traits.tools.includes(name) ? this.#tools.get(name) : undefined
    return tool?.mainOnly && parentId !== undefined ? undefined : tool
  }

  hide(test: Filter['test']): () => void {
    return this.#filter({ test, callable: false })
  }

  unlist(test: Filter['test']): () => void {
    return this.#filter({ test, callable: true })
  }

  #filter(filter: Filter): () => void {
    this.#filters = [...this.#filters, filter]
    this.#specs = undefined
    return () => {
      this.#filters = this.#filters.filter(each => each !== filter)
      this.#specs = undefined
    }
  }

  names(): readonly string[] {
    return [...this.#tools.keys()]
  }

  /** Like `get`, with an error that tells the model what it can call instead. */
  demand(name: string, agent: Agent): Tool {
    const tool = this.get(name, agent)
    if (tool) return tool
    const names = this.specsFor(agent).map(spec => spec.name)
    const others = names.length > 0 ? `The tools are: ${names.join(', ')}.` : 'There are no tools.'
    throw new TaploopError('unknown_tool', `No tool is named "${name}". ${others}`)
  }

  /** Sorted by name, so that the order of registration cannot cost a prompt cache. */
  specsFor(agent: Agent): readonly ToolSpec[] {
    this.#specs ??= new WeakMap()
    const cached = this.#specs.get(agent.traits)
    if (cached) return cached
    const specs = [...this.#tools.values()]
      .filter(({ name }) => this.get(name, agent) && !this.#filters.some(({ test }) => test(name)))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .map(specOf)
    this.#specs.set(agent.traits, Object.freeze(specs))
    return specs
  }

  #problemWith(tool: Tool): string | undefined {
    if (typeof tool.name !== 'string' || !/^[\w-]{1,64}$/.test(tool.name))
      return 'needs a name of 1 to 64 letters, digits, "_" and "-".'
    if (this.#tools.has(tool.name)) return 'is registered twice. Rename one, or replace its plugin.'
    if (typeof tool.description !== 'string' || typeof tool.run !== 'function')
      return 'needs a description and a run function.'
    const { type, anyOf, oneOf, allOf } = tool.inputSchema ?? {}
    if (type !== 'object' || anyOf || oneOf || allOf)
      return `needs an inputSchema of type "object", with no anyOf, oneOf or allOf at its root.`
    try {
      checkSchema(tool.inputSchema)
    } catch (error) {
      return `has an inputSchema that cannot be used: ${messageOf(error)}.`
    }
    if (!tool.readOnly && !this.#gated)
      return `is not marked readOnly, and the engine has no gate. ${Permissions.hint}`
    return undefined
  }
}
