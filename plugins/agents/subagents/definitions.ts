import { type JsonObject, TaploopError } from 'taploop'
import {
  type AgentDefinition,
  type AgentMessages,
  type AgentsService,
  head,
  schemaProblem,
} from 'taploop/kit'
import { efforts } from 'taploop/kit/models'
import { agentHooks, type Hooks } from './hooks.ts'

/** A rule such as `Bash(rm *)` is refused: as the name of a tool, it would take nothing away. */
const toolNames = { type: 'array', items: { type: 'string', pattern: '^[\\w*-]+$' } }

const definitionSchema: JsonObject = {
  type: 'object',
  properties: {
    name: { type: 'string', maxLength: 128 },
    description: { type: 'string', minLength: 1 },
    prompt: { type: 'string', minLength: 1 },
    readPrompt: {},
    tools: toolNames,
    disallowedTools: toolNames,
    model: { type: 'string', minLength: 1 },
    effort: { enum: [...efforts] },
    skills: { type: 'array', items: { type: 'string', minLength: 1 } },
    readOnly: { type: 'boolean' },
    isolation: { enum: ['worktree'] },
    maxSteps: { type: 'integer', minimum: 1 },
  },
  required: ['name', 'description', 'prompt'],
  additionalProperties: false,
}

/** Not in the schema, where such a pattern would have every engine load Ajv. */
const validName = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_ .:-]*$/u
const nameProblem = '"name" must have only letters, digits, spaces and "_.:-"'

const maxDescription = 400

/** Says what is wrong with a definition, if anything. */
export function definitionProblem(definition: AgentDefinition): string | undefined {
  const problem =
    schemaProblem(definitionSchema, definition) ??
    (validName.test(definition.name) ? undefined : nameProblem)
  return problem && `The sub-agent "${definition?.name}" is wrong: ${problem}.`
}

/** A copy that nobody can change, so that sessions may share it. */
export function checkedCopy(given: AgentDefinition): AgentDefinition {
  const problem = definitionProblem(given)
  if (problem) throw new TaploopError('invalid_agent', problem)
  const { readPrompt, ...plain } = given
  const copy = structuredClone(plain)
  for (const value of Object.values(copy)) Object.freeze(value)
  return Object.freeze({ ...copy, ...(readPrompt && { readPrompt }) })
}

const catalogues = new WeakMap<readonly AgentDefinition[], string>()

/** A session's kinds of sub-agent. */
export class Definitions implements AgentsService {
  /** Oldest first. The last of a name is in force. */
  #all: readonly AgentDefinition[]
  #hooks: Hooks | undefined
  readonly messages: AgentMessages

  /** `shared` is the engine's own, made with `checkedCopy`. */
  constructor(shared: readonly AgentDefinition[], messages: AgentMessages) {
    this.messages = messages
    this.#all = shared
  }

  /** Made on first use, since most sessions start no sub-agent. */
  get hooks(): Hooks {
    this.#hooks ??= agentHooks()
    return this.#hooks
  }

  register(given: AgentDefinition): () => void {
    const definition = checkedCopy(given)
    this.#all = this.#all.concat(definition)
    return () => {
      this.#all = this.#all.filter(each => each !== definition)
    }
  }

  list(): AgentDefinition[] {
    const inForce = new Map(this.#all.map(each => [each.name.toLowerCase(), each]))
    return [...inForce.values()].sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  find(name: string): AgentDefinition | undefined {
    return this.#all.findLast(each => each.name.toLowerCase() === name.toLowerCase())
  }

  /** Like `find`, with an error that tells the model what it can ask for instead. */
  get(name: string): AgentDefinition {
    const definition = this.find(name)
    if (definition) return definition
    const names = this.list().map(each => each.name)
    const message = `No sub-agent is named "${name}". Set subagent_type to one of: ${names.join(', ') || 'none'}.`
    throw new TaploopError('unknown_agent', message)
  }

  /** The kinds, as the main agent is told of them. */
  get catalogue(): string {
    const known = catalogues.get(this.#all)
    if (known) return known
    const lines = this.list().map(({ name, readOnly, description }) => {
      const line = head(description.replace(/\s+/g, ' ').trim(), maxDescription)
      return `- ${name}${readOnly ? ' (read-only)' : ''}: ${line}`
    })
    const text = ['Sub-agents, by subagent_type', ...lines].join('\n')
    catalogues.set(this.#all, text)
    return text
  }
}
