import type { Call, Json, JsonObject, ToolInputs } from 'taploop'
import type { NoArguments } from './actions.ts'
import type { Question } from './questions.ts'
import type { ScheduleRequest } from './schedules.ts'
import type { TodoChange } from './todos.ts'

declare module 'taploop' {
  /** By a tool's name, its input once that is checked. Add yours by declaration merging. */
  interface ToolInputs {
    Agent: {
      readonly description: string
      readonly prompt: string
      readonly resume?: string
      readonly subagent_type?: string
      readonly model?: string
      readonly isolation?: 'worktree'
      readonly run_in_background?: boolean
    }
    apply_patch: { readonly input: string }
    AskUserQuestion: { readonly questions: readonly Question[] }
    Bash: {
      readonly command: string
      readonly timeout?: number
      readonly description?: string
      readonly run_in_background?: boolean
      readonly interactive?: boolean
      /** With this, `command` is a line of input for that task. */
      readonly input_to?: string
      readonly dangerouslyDisableSandbox?: boolean
    }
    CronCreate: ScheduleRequest
    CronDelete: { readonly id: string }
    CronList: NoArguments
    Edit: {
      readonly file_path: string
      readonly old_string: string
      readonly new_string: string
      readonly replace_all?: boolean
    }
    ExitPlanMode: { readonly plan: string }
    Glob: { readonly pattern: string; readonly path?: string }
    Grep: {
      readonly pattern: string
      readonly path?: string
      readonly glob?: string
      readonly type?: string
      readonly output_mode?: 'content' | 'files_with_matches' | 'count'
      readonly '-i'?: boolean
      readonly '-A'?: number
      readonly '-B'?: number
      readonly '-C'?: number
      readonly head_limit?: number
      readonly multiline?: boolean
    }
    ListMcpResources: { readonly server?: string; readonly cursor?: string }
    McpCall: { readonly name: string; readonly input?: JsonObject }
    McpSearch: { readonly query: string }
    Merge: {
      readonly worktree?: string
      readonly preview?: boolean
      readonly except?: readonly string[]
    }
    MultiEdit: { readonly edits: readonly ToolInputs['Edit'][] }
    NotebookEdit: {
      readonly notebook_path: string
      readonly new_source?: string
      readonly cell_id?: string
      readonly cell_type?: 'code' | 'markdown' | 'raw'
      readonly edit_mode?: 'replace' | 'insert' | 'delete'
    }
    Read: {
      readonly file_path: string
      readonly offset?: number
      readonly limit?: number
      readonly column?: number
      readonly pages?: string
    }
    ReadMcpResource: { readonly server: string; readonly uri: string }
    Recall: { readonly query?: string; readonly id?: string; readonly offset?: number }
    Skill: {
      readonly skill: string
      readonly args?: string
      /** Not the model's to give: it shows the skill's `allowed-tools` to a person who is asked. */
      readonly allowWithoutAsking?: readonly string[]
    }
    TaskOutput: {
      readonly task_id: string
      readonly timeout?: number
      readonly wait_for?: string
      readonly offset?: number
    }
    TaskStop: { readonly task_id: string }
    TodoWrite: { readonly todos: readonly TodoChange[] }
    WebFetch: { readonly url: string; readonly offset?: number }
    WebSearch: { readonly query: string }
    Write: {
      readonly file_path: string
      readonly content: string
      readonly discard_unread?: boolean
    }
  }
}

/** An interface is no `JsonObject` to the compiler, and a mapped copy of it is. */
type AsJson<Value> = Value extends Json ? Value : { [Key in keyof Value]: AsJson<Value[Key]> }

/** A call of one tool, with that tool's input. */
export type CallOf<Name extends keyof ToolInputs> = Name extends unknown
  ? { readonly id: string; readonly name: Name; readonly input: AsJson<ToolInputs[Name]> }
  : never

/** Whether a call is to one of these tools. From `guard` on, its input then has that type. */
export function isCall<Name extends keyof ToolInputs>(
  call: Pick<Call, 'id' | 'name'>,
  ...names: [Name, ...Name[]]
): call is CallOf<Name> {
  return names.includes(call.name as Name)
}
