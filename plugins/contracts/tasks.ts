import { type Agent, defineService } from 'taploop'
import type { NoArguments } from './actions.ts'

declare module 'taploop' {
  interface Events {
    /** A task has started or ended. */
    'task.updated': { readonly task: TaskInfo }
    /** Output of a task, as it comes: about ten events a second at most. */
    'task.output': { readonly taskId: string } & TaskPage
  }
  interface Entries {
    /** A task has started or ended. Of its output, which may hold secrets, only `length` is here. */
    'task.updated': { readonly task: TaskInfo; readonly result?: string; readonly length?: number }
  }
  interface UserMessage {
    /** For a notice: the tasks whose end it tells of. */
    readonly taskIds?: readonly string[]
  }
  interface Actions {
    'task.list': { args: NoArguments; result: TaskInfo[] }
    'task.peek': {
      args: { readonly id: string; readonly cursor?: number }
      result: TaskPage & { readonly task: TaskInfo; readonly more: boolean }
    }
    'task.wait': { args: { readonly id: string; readonly timeoutMs?: number }; result: TaskInfo }
    'task.stop': { args: { readonly id: string }; result: TaskInfo }
    /** Waits until the main agent and its tasks are at rest, or the time is up. */
    'task.settle': { args: { readonly timeoutMs?: number }; result: TasksSettled }
  }
}

/** Work that goes on beside the conversation. */
export interface TaskInfo {
  readonly id: string
  readonly kind: 'command' | 'agent'
  /** The command, or what the sub-agent was asked for, in a line. */
  readonly description: string
  /** `lost`: it was running when the engine stopped. */
  readonly status: 'running' | 'completed' | 'failed' | 'stopped' | 'lost'
  readonly exitCode?: number
  /** For a sub-agent: the id that its events carry. */
  readonly agentId?: string
}

/** A piece of a task's output. */
export interface TaskPage {
  readonly text: string
  /** How many characters before `text` are left out. */
  readonly skipped: number
  /** The position after `text`, to go on from. */
  readonly cursor: number
}

/** The `details` of a result that tells the agent of a task. An end told so gets no notice. */
export interface TaskDetails {
  readonly task: Pick<TaskInfo, 'id' | 'status'>
  /** How much of its output the agent has now seen. */
  readonly cursor?: number
}

/** The answer of the action `task.settle`. */
export interface TasksSettled {
  /** `held`: tasks or notices are left, but none will start a turn. `busy`: the time ran out. */
  readonly status: 'settled' | 'held' | 'busy'
  readonly running: readonly TaskInfo[]
  /** How many ends the agent has not been told of. */
  readonly notices: number
}

/** How a task ended. */
export interface TaskEnding {
  /** A task that is `stopped` unasked counts as interrupted, and so wakes nobody. */
  readonly status: 'completed' | 'failed' | 'stopped'
  readonly exitCode?: number
  readonly result?: string
}

/** What the owner of some work tells the service of it. */
export interface TaskSpec extends Pick<TaskInfo, 'kind' | 'description' | 'agentId'> {
  /** Ends the work, and resolves when nothing of it is left. */
  stop(): Promise<void>
}

/** How a task's owner reports on it. */
export interface TaskHandle {
  readonly id: string
  /** Resolves once the task is in the log. Start side effects only then. */
  readonly stored: Promise<void>
  /** Adds to its output, after a gap of `skipped` characters that the owner has dropped. */
  write(text: string, skipped?: number): void
  /** The first end counts. `result`, such as a sub-agent's answer, goes into the notice. */
  end(ending: TaskEnding): void
}

/** A session's background tasks. */
export interface TasksService {
  /** Throws `too_many_tasks`, or `main_agent_only` for a sub-agent. It asks no permission. */
  start(spec: TaskSpec, agent: Agent): TaskHandle
}

/** The session service for background tasks. */
export const Tasks = defineService<TasksService>('background', 'Add background().')
