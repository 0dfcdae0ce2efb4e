import {
  type ActiveAgent,
  type Agent,
  type Call,
  messageOf,
  type Output,
  TaploopError,
  type ToolSpec,
} from 'taploop'
import type { Tool, ToolDefinition, ToolRegistry } from 'taploop/kit'
import {
  boundCopy,
  checkSchema,
  defineTool,
  Permissions,
  type ServiceHook,
  serviceHook,
  type ToolHooks,
} from 'taploop/kit'
import { displayProblem } from './display.ts'
import { outputOf } from './output.ts'

type OutputArgs = [output: Output, call: Call, agent: ActiveAgent]

interface Filter {
  readonly test: (name: string) => boolean
  readonly callable: boolean
}

interface Wrapper {
  readonly name: string
  change(tool: Tool): ToolDefinition
  isReported?: boolean
}

/** What takes a tool away takes its variants too. */
function takes({ test }: Filter, { name, variantOf }: Tool): boolean {
  return test(name) || (variantOf !== undefined && test(variantOf))
}

function isFor({ traits, parentId }: Agent, { name, variantOf, mainOnly }: Tool): boolean {
  return (
    traits.tools?.includes(variantOf ?? name) !== false && !(mainOnly && parentId !== undefined)
  )
}

function refuse(name: string, problem: string): never {
  throw new TaploopError('invalid_tool', `The tool "${name}" ${problem}`)
}

/** Most tools exist once for the engine, and so its sessions share their specs. */
const sharedSpecs = new WeakMap<Tool, ToolSpec>()

function specOf(tool: Tool): ToolSpec {
  const { name, description, inputSchema, grammar } = tool
  const known = sharedSpecs.get(tool)
  if (known?.description === description && known.inputSchema === inputSchema) return known
  const spec = Object.freeze({ name, description, inputSchema, ...(grammar && { grammar }) })
  sharedSpecs.set(tool, spec)
  return spec
}

/** A session's tools, by name. */
export class Registry implements ToolRegistry {
  readonly #tools = new Map<string, Tool>()
  /** What the wrappers have made of some. */
  #changed: Map<string, Tool> | undefined
  #wrappers: readonly Wrapper[] = []
  #filters: readonly Filter[] = []
  readonly #gated: boolean
  /** One list per set of traits until the tools change, so an adapter serialises it once. */
  #specs: WeakMap<object, readonly ToolSpec[]> | undefined
  #sorted: readonly Tool[] | undefined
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

  register<Input>(definition: ToolDefinition<Input>): () => void {
    const tool = this.#checked(definition)
    const { name } = tool
    if (this.#tools.has(name)) refuse(name, 'is registered twice. Rename one, or use Tools.wrap.')
    const wrapped = this.#wrapped(tool, this.#wrappers)
    this.#tools.set(name, tool)
    this.#set(name, wrapped)
    return () => {
      if (this.#tools.get(name) !== tool) return
      this.#tools.delete(name)
      this.#set(name, undefined)
    }
  }

  wrap(name: string, change: (tool: never) => ToolDefinition<never>): () => void {
    if (typeof change !== 'function') refuse(name, 'must be wrapped with a function.')
    const wrapper = { name, change } as Wrapper
    const use = (wrappers: readonly Wrapper[]): void => {
      const tool = this.#tools.get(name)
      this.#set(name, tool && this.#wrapped(tool, wrappers))
      this.#wrappers = wrappers
    }
    use([...this.#wrappers, wrapper])
    return () => use(this.#wrappers.filter(each => each !== wrapper))
  }

  #wrapped(original: Tool, wrappers: readonly Wrapper[]): Tool {
    let tool = original
    for (const { name, change } of wrappers.filter(({ name }) => name === original.name)) {
      // A wrapper spreads it, and must not lose what permissions judge.
      const inner = boundCopy(tool)
      const given = change({ ...inner, run: async (...args) => outputOf(await inner.run(...args)) })
      if (given?.name !== name) refuse(name, 'must keep its name when it is wrapped.')
      // A check that came with the old schema does not hold for a new one.
      const isStale = given.validate === inner.validate && given.inputSchema !== inner.inputSchema
      tool = this.#checked(isStale ? { ...given, validate: undefined } : given)
    }
    return tool
  }

  #set(name: string, tool: Tool | undefined): void {
    if (tool === undefined || tool === this.#tools.get(name)) this.#changed?.delete(name)
    else this.#changed = (this.#changed ?? new Map()).set(name, tool)
    this.#specs = this.#sorted = undefined
  }

  /** A misspelt name would leave the tool as it is, unnoticed. Each is told once. */
  reportUnusedWrappers(agent: Agent): void {
    for (const wrapper of this.#wrappers) {
      if (wrapper.isReported || this.#tools.has(wrapper.name)) continue
      wrapper.isReported = true
      const message = `A plugin wraps the tool "${wrapper.name}", and this session has none of that name. Its tools are: ${this.names().join(', ')}.`
      agent.emit({ type: 'diagnostic', level: 'warning', code: 'unknown_tool', message })
    }
  }

  /** The tool of that name, whether or not any agent has it. */
  named(name: string): Tool | undefined {
    return this.#changed?.get(name) ?? this.#tools.get(name)
  }

  get(name: string, agent: Agent): Tool | undefined {
    const tool = this.named(name)
    if (!tool || !isFor(agent, tool)) return undefined
    return this.#filters.some(filter => !filter.callable && takes(filter, tool)) ? undefined : tool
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
    // A filter may answer otherwise than it did, as when it reads a plugin's state.
    if (cached && this.#filters.length === 0) return cached
    this.#sorted ??= [...this.#tools.keys()].sort().map(name => this.named(name) as Tool)
    const specs: ToolSpec[] = []
    for (const tool of this.#sorted)
      if (isFor(agent, tool) && !this.#filters.some(filter => takes(filter, tool)))
        specs.push(specOf(tool))
    if (cached?.length === specs.length && specs.every((spec, at) => spec === cached[at]))
      return cached
    this.#specs.set(agent.traits, Object.freeze(specs))
    return specs
  }

  #checked<Input>(definition: ToolDefinition<Input>): Tool {
    const tool = defineTool(definition) as Tool<unknown> as Tool
    const problem = this.#problemWith(tool)
    return problem ? refuse(tool.name, problem) : tool
  }

  #problemWith(tool: Tool): string | undefined {
    if (typeof tool.name !== 'string' || !/^[\w-]{1,64}$/.test(tool.name))
      return 'needs a name of 1 to 64 letters, digits, "_" and "-".'
    if (typeof tool.description !== 'string' || typeof tool.run !== 'function')
      return 'needs a description and a run function.'
    const { type, anyOf, oneOf, allOf } = tool.inputSchema ?? {}
    if (type !== 'object' || anyOf || oneOf || allOf)
      return `needs an inputSchema of type "object", with no anyOf, oneOf or allOf at its root.`
    try {
      if (!tool.validate) checkSchema(tool.inputSchema)
    } catch (error) {
      return `has an inputSchema that cannot be used: ${messageOf(error)}.`
    }
    const problem = tool.display && displayProblem(tool.display)
    if (problem) return `has a display that cannot be used: ${problem}.`
    if (!tool.readOnly && !this.#gated)
      return `is not marked readOnly, and the engine has no gate. ${Permissions.hint}`
    return undefined
  }
}
