import type { ApprovalRequest, Examined, Grant } from 'taploop/plugins'
import { escapeInvisible, shortPath } from './text.ts'

/** The words that go before a grant's subject, after "Always allow". */
export const grantKinds: Readonly<Record<Grant['kind'], string>> = {
  read: 'reading ',
  edit: 'edits to ',
  shell: 'the command ',
  skill: 'the skill ',
  mcp: '',
  web: 'fetching from ',
}

/** Such as "the command make, for this project". */
export function grantText({ kind, subject, scope }: Grant): string {
  return `${grantKinds[kind]}${subject}, for this ${scope}`
}

/** Why a request asks, each reason once, less the one that is its warning. */
export function reasonsOf({ asks, warning }: ApprovalRequest): string[] {
  return [...new Set(asks.flatMap(({ reason }) => (reason && reason !== warning ? reason : [])))]
}

/** Whether a diff adds a character that an editor's own view of it may not show. */
export function addsInvisible(diff: string): boolean {
  return diff.split(/\r?\n/).some(line => line.startsWith('+') && escapeInvisible(line) !== line)
}

/** An edit's diff, if it says it all: a very long one comes without its middle. */
export function wholeDiff(operation: Examined | undefined): string | undefined {
  const diff = operation?.kind === 'edit' ? operation.diff : undefined
  return /^\[… \d+ characters left out …\]$/m.test(diff ?? '') ? undefined : diff
}

/** A part of what a person agrees to. All of it, the title too, may hold a model's text. */
export interface Quote {
  readonly title: string
  /** A label is the name of a field of the call's input. */
  readonly texts: readonly { readonly label?: string; readonly text: string }[]
}

/** The call itself, unless the files that it asks about say it all. */
export function quotesOf({ call, asks }: ApprovalRequest, cwd: string | undefined): Quote[] {
  const operations = asks.map(({ operation }) => operation)
  const lines = operations.filter(operation => operation?.kind === 'shell')
  const how = call.input.run_in_background === true ? ', in the background' : ''
  const run = (text: string, folder = cwd): Quote => ({
    title: `Run a command${folder && folder !== cwd ? ` in ${shortPath(folder, cwd)}` : ''}${how}`,
    texts: [{ text }],
  })
  if (call.name === 'Bash') return [run(String(call.input.command), lines[0]?.cwd)]
  const { skill, allowWithoutAsking: rules } = call.input
  if (Array.isArray(rules) && /^(Skill|Approve\w+Tools)$/.test(call.name)) {
    const title = `Let ${skill} use these unasked, until your next message`
    return [{ title, texts: [{ text: rules.join('\n') }] }]
  }
  const isSaid = (each: Examined | undefined) =>
    wholeDiff(each) || (each?.kind === 'read' && call.name === 'Read')
  if (operations.length > 0 && operations.every(isSaid)) return []
  const texts = Object.entries(call.input).map(([label, value]) => ({
    label,
    text: typeof value === 'string' ? value : JSON.stringify(value, null, 2),
  }))
  return [{ title: `Use ${call.name}`, texts }, ...lines.map(line => run(line.command, line.cwd))]
}

/** Such as "Edit a.txt", with where a link leads. */
export function fileTitleOf(operation: Examined<'read' | 'edit'>, cwd: string | undefined): string {
  const { kind, path, realPath } = operation
  const isNew = wholeDiff(operation)?.startsWith('--- /dev/null')
  const verb = kind === 'read' ? 'Read' : isNew ? 'Create' : 'Edit'
  return `${verb} ${shortPath(path, cwd)}${realPath === path ? '' : `, which leads to ${realPath}`}`
}
