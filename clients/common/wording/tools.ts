import type { Call } from 'taploop'
import type { CallDisplay, ToolKind } from 'taploop/plugins'
import { shortPath, startOf } from './text.ts'

/** How the calls of one tool are shown. */
export interface ToolWording {
  /** What it does, in the terms of the Agent Client Protocol. */
  readonly kind?: ToolKind | 'switch_mode'
  /** Its input is shown in full elsewhere, under this name. */
  readonly shownAs?: 'Todos' | 'Plan' | 'Question'
  /** Its result is for the model. A person needs only its size, or to know that it is done. */
  readonly result?: 'size' | 'done'
}

/** A built-in tool that has `details` must be here, or `detailsOf` would list them. */
const tools: Readonly<Record<string, ToolWording>> = {
  Read: { kind: 'read', result: 'size' },
  ReadMcpResource: { kind: 'read', result: 'size' },
  TaskOutput: { kind: 'read' },
  TaskStop: { kind: 'other' },
  Edit: { kind: 'edit' },
  Write: { kind: 'edit' },
  NotebookEdit: { kind: 'edit' },
  Glob: { kind: 'search', result: 'size' },
  Grep: { kind: 'search', result: 'size' },
  McpSearch: { kind: 'search' },
  Bash: { kind: 'execute' },
  WebFetch: { kind: 'fetch', result: 'size' },
  WebSearch: { kind: 'fetch', result: 'size' },
  Skill: { result: 'size' },
  Agent: { kind: 'think', result: 'done' },
  TodoWrite: { kind: 'think', shownAs: 'Todos' },
  ExitPlanMode: { kind: 'switch_mode', shownAs: 'Plan' },
  AskUserQuestion: { shownAs: 'Question' },
}

/** The inputs that say most about a call, best first. */
const subjects = 'command pattern file_path notebook_path url skill description task_id query'

export function displayOf({ name }: { readonly name: string }): ToolWording {
  return (Object.hasOwn(tools, name) && tools[name]) || {}
}

/** What a call works on, whole, with paths from the working folder. */
export function subjectOf(call: Call, cwd: string | undefined, display?: CallDisplay): string {
  if (display?.subject !== undefined) return shortPath(display.subject, cwd)
  const { input } = call
  if (displayOf(call).shownAs || Object.keys(input).length === 0) return ''
  const key = subjects.split(' ').find(each => typeof input[each] === 'string')
  const subject = key ? String(input[key]) : JSON.stringify(input)
  return key?.endsWith('path') ? shortPath(subject, cwd) : subject
}

/** The start of that, on one line. */
export function summaryOf(call: Call, cwd: string | undefined, display?: CallDisplay): string {
  return startOf(subjectOf(call, cwd, display))
}
