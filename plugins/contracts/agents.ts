import {
  type Agent,
  type AsyncHook,
  defineService,
  type Ending,
  type Output,
  type Traits,
  type Usage,
} from 'taploop'
import type { NoArguments } from './actions.ts'
import type { Effort } from './models.ts'
import type { ToolContext } from './tools.ts'

declare module 'taploop' {
  interface Traits {
    /** The name of the definition that it was made from. */
    readonly agentType?: string
    /** What other agents call it. Unlike its id, this stays the same when it goes on. */
    readonly agentName?: string
    /** The ids that its earlier runs have in the log, oldest first. */
    readonly formerIds?: readonly string[]
    /** Its own prompt, in place of the main agent's. */
    readonly prompt?: string
    /** The name of the configured model that answers its steps. */
    readonly model?: string
    readonly effort?: Effort
    /** The skills that are loaded before its first step. */
    readonly skills?: readonly string[]
    /** What its tools were chosen by, for a tool that reaches several MCP servers. */
    readonly toolPatterns?: Readonly<Record<'allowed' | 'denied', readonly string[]>>
    /** It is to have a git work tree of its own. A tap of `beforeStart` then sets `worktree`. */
    readonly isolation?: 'worktree'
    /** Where it works in place of the project. The tools, the gate and the sandbox follow this. */
    readonly worktree?: AgentWorktree
  }
  interface Events {
    /** A sub-agent has started. This is the first event that carries its id. */
    'subagent.started': Omit<SubagentInfo, 'agentId'>
    /** A sub-agent's last event. It comes once for each start. */
    'subagent.ended': Omit<SubagentInfo, 'agentId'> & SubagentReport
    /** An agent has sent another a message. They go by name, and the main agent's is `main`. */
    'subagent.sent': { readonly from: string; readonly to: string; readonly text: string }
  }
  interface Actions {
    'subagent.list': { args: NoArguments; result: SubagentInfo[] }
  }
}

/** An agent's own git work tree. The paths are real ones. */
export interface AgentWorktree {
  readonly name: string
  readonly top: string
  /** The folder in it that stands for the session's. */
  readonly root: string
  /** The top of the repository that it was made from. */
  readonly project: string
}

/** A kind of sub-agent. */
export interface AgentDefinition {
  /** What the model asks for it by, in any letter case. */
  readonly name: string
  /** When to use it. The main agent reads the first 400 characters. */
  readonly description: string
  readonly prompt: string
  /** Gives the prompt each time that one starts, where `prompt` holds only the start of it. */
  readonly readPrompt?: () => Promise<string>
  /** Its only tools: names, patterns with `*`, or `mcp__server`. Default: all. */
  readonly tools?: readonly string[]
  /** Tools that it does not have, in the same form. */
  readonly disallowedTools?: readonly string[]
  /** The name of a configured model. Default: the session's current one. */
  readonly model?: string
  /** How hard its model thinks. Default: as that model is set. */
  readonly effort?: Effort
  /** The names of skills that it starts with, in full. */
  readonly skills?: readonly string[]
  /** The gate lets it only read, so several may run side by side. */
  readonly readOnly?: boolean
  /** It works in a git work tree of its own, so several may write at once. */
  readonly isolation?: 'worktree'
  readonly maxSteps?: number
}

/** A sub-agent at work. */
export interface SubagentInfo {
  readonly agentId: string
  /** The main agent's call that started it. */
  readonly callId: string
  /** What it is resumed by. A replacement may give none. */
  readonly name?: string
  readonly description: string
  readonly agentType: string
  /** Present if it has a work tree: the folder there that stands for the session's. */
  readonly cwd?: string
  /** Present if it runs in the background. */
  readonly taskId?: string
}

/** How a sub-agent ended, and what it took. */
export interface SubagentReport extends Omit<Ending, 'text'> {
  readonly steps: number
  readonly usage: Usage
  readonly timeMs: number
}

/** A sub-agent that is about to start, or to go on. `agent` and `call` are those that ask for it. */
export interface SubagentStart extends ToolContext {
  /** Its own in the session. Unlike the id of its agent, this stays the same when it goes on. */
  readonly key: string
  readonly description: string
}

/** Where plugins take part in a sub-agent's life. Each runs again when it goes on. */
export interface AgentHooks {
  /** The traits that it will have. Return others, or nothing. A throw keeps it from starting. */
  readonly beforeStart: AsyncHook<[traits: Traits, start: SubagentStart], Traits | undefined>
  /** What the main agent will be told, however its turn ended. Return another, or nothing. */
  readonly afterEnd: AsyncHook<[output: Output, agent: Agent], Output | undefined>
}

/** A sub-agent of the conversation. */
export interface SubagentState {
  readonly name: string
  readonly state: 'foreground' | 'background' | 'ended'
  /** It waits for a place among those that run. */
  readonly queued?: boolean
  /** The task that it now runs as. */
  readonly taskId?: string
}

/** Messages between agents. Each is stored, and joins the next step of the agent that it is for. */
export interface AgentMessages {
  agents(): readonly SubagentState[]
  /** The name of the agent with this name, description or task. Throws `unknown_agent`. */
  find(wanted: string): string
  /**
   * Sends from the agent that makes this call, and gives words for its model. It starts no turn.
   * If the two talk in circles, it ends the sender's turn and throws.
   */
  send(to: string, text: string, context: ToolContext): Promise<string>
  /** How many messages wait for this agent. */
  unread(agent: Agent): number
}

/** The kinds of sub-agent that a session has. */
export interface AgentsService {
  /** A replacement may have none. */
  readonly messages?: AgentMessages
  /** A replacement may have none. */
  readonly hooks?: AgentHooks
  /**
   * Adds a kind, over any earlier one of that name, and returns a function that takes it away.
   * Throws `invalid_agent`.
   */
  register(definition: AgentDefinition): () => void
  /** The kinds in force, sorted by name. */
  list(): readonly AgentDefinition[]
}

/** The session service that kinds of sub-agent are registered with. */
export const Agents = defineService<AgentsService>('subagents', 'Add subagents().', ['register'])
