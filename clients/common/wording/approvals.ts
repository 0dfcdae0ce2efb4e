import type { ApprovalRequest, Decision, Examined, Grant } from 'taploop/plugins'
import { diffText, isAbridged } from './diff.ts'
import { escapeInvisible } from './escape.ts'
import { pathOf, shortPath, startOf } from './text.ts'

/** What a person agrees to, in full. No client may shorten it and still offer to allow it. */
export interface ApprovalText {
  /** Who asks, unless it is the main agent. */
  readonly asker?: string
  /** What the model says that its command does. Nothing has checked it. */
  readonly purpose?: string
  /** The call itself, unless the files that it asks about say it all. */
  readonly quotes: readonly Quote[]
  readonly files: readonly FileText[]
  /** Why it asks, each reason once, less the one that is its warning. */
  readonly reasons: readonly string[]
  readonly warning?: string
  /** What `always` stores, if it is on offer: "the command make, for this project". */
  readonly grants: readonly string[]
  /** The same as a sentence. */
  readonly always?: string
  /** What the choice `sandbox` does, if it is on offer. */
  readonly sandbox?: string
}

export interface Quote {
  readonly title: string
  /** A label is the name of a field of the call's input. */
  readonly texts: readonly { readonly label?: string; readonly text: string }[]
}

export interface FileText {
  /** Such as "Edit a.txt", with where a link leads. */
  readonly title: string
  readonly diff?: string
  /** Not escaped, for an editor's own view of the change. */
  readonly raw: { readonly path: string; readonly realPath: string; readonly diff?: string }
}

/** How long a new request must have been in sight to take an answer. */
export const armingMs = 600

/** A decision, or `sandbox`: to allow the call once, and go on in the mode `sandboxed`. */
export type ApprovalChoice = Decision | 'sandbox'

/** What a person can answer to a request. */
export function approvalChoicesOf({ decisions, mode }: ApprovalRequest): readonly ApprovalChoice[] {
  return mode ? [...decisions, 'sandbox'] : decisions
}

/** A choice as arguments of `approval.respond`. */
export function responseFor<Choice extends string>(choice: Choice) {
  if (choice === 'sandbox') return { decision: 'once', mode: 'sandboxed' } as const
  return { decision: choice as Exclude<Choice, 'sandbox'> }
}

/** Each choice as a button, and as an answer in a list. */
export const decisionLabels: Readonly<Record<ApprovalChoice, { button: string; answer: string }>> =
  {
    once: { button: 'Allow once', answer: 'Yes, this once' },
    always: { button: 'Always allow', answer: 'Always allow' },
    reject: { button: 'Reject', answer: 'No, and stop' },
    redirect: { button: 'Redirect…', answer: 'No, and say what to do instead' },
    sandbox: {
      button: 'Allow, then sandbox',
      answer: 'Yes, then edit and run commands unasked, in a sandbox',
    },
  }

const sandboxOffer =
  '“Sandbox” allows this once. Edits and later commands then need no approval, and commands run in a sandbox.'

/** A longer command is not repeated in its grant. */
const maxRepeated = 30

const grantKinds: Readonly<Record<Grant['kind'], string>> = {
  read: 'reading ',
  edit: 'edits to ',
  shell: 'the command ',
  skill: 'the skill ',
  mcp: '',
  web: 'fetching from ',
}

/** Such as "the command make, for this project". */
export function describeGrant({ kind, subject, scope }: Grant, spell = escapeInvisible): string {
  return `${grantKinds[kind]}${spell(subject, 'line')}, for this ${scope}`
}

/** Any part may hold a model's text, so each goes through `spell`. */
export function describeApproval(
  request: ApprovalRequest,
  cwd: string | undefined,
  spell = escapeInvisible,
): ApprovalText {
  const { agentId, agentName, call, asks, warning, decisions } = request
  const line = (text: string): string => spell(text, 'line')
  const quotes = quotesOf(request, cwd).map(({ title, texts }) => ({
    title: line(title),
    texts: texts.map(({ label, text }) => ({
      label: label && line(label),
      text: spell(text, 'quote'),
    })),
  }))
  const files = new Map<string, FileText>()
  for (const { operation } of asks) {
    if (operation?.kind !== 'read' && operation?.kind !== 'edit') continue
    const raw = { path: operation.path, realPath: operation.realPath, diff: wholeDiff(operation) }
    const title = line(fileTitleOf(operation, cwd))
    files.set(`${title}\n${raw.diff}`, { title, diff: raw.diff && spell(diffText(raw.diff)), raw })
  }
  const { command, description } = call.name === 'Bash' ? call.input : {}
  const reasons = asks.flatMap(({ reason }) =>
    reason && reason !== warning ? line(withoutCommand(reason, command)) : [],
  )
  const grants = (decisions.includes('always') ? request.grants : []).map(grant =>
    grant.kind === 'shell' && grant.subject === command && grant.subject.length > maxRepeated
      ? `exactly this command, for this ${grant.scope}`
      : describeGrant(grant, spell),
  )
  const says = typeof description === 'string' ? startOf(description) : ''
  const asker = agentName ? line(`The sub-agent ${agentName} asks`) : 'A sub-agent asks'
  return {
    asker: agentId === 'main' ? undefined : asker,
    purpose: says ? line(`The agent says: ${says}`) : undefined,
    quotes,
    files: [...files.values()],
    reasons: [...new Set(reasons)],
    warning: warning && line(warning),
    grants,
    always: grants.length > 0 ? `“Always” allows ${grants.join(', and ')}.` : undefined,
    sandbox: request.mode && sandboxOffer,
  }
}

/** A reason that quotes the whole command, or both ends of a long one, points to it instead. */
function withoutCommand(reason: string, command: unknown): string {
  return reason.replace(/`(.*)`/s, (quoted, inner: string) => {
    const [start = '', end] = inner.split(/\n\[… \d+ characters left out …\]\n/)
    const whole = String(command)
    const isSame = end ? whole.startsWith(start) && whole.endsWith(end) : inner === command
    return isSame ? 'this command' : quoted
  })
}

/** The call and its files as plain lines. Behind a bar, no line of the model's can pass for a title. */
export function subjectLines({ purpose, quotes, files }: ApprovalText): string[] {
  const barred = (text: string): string[] => text.split('\n').map(line => `│ ${line}`)
  return [
    ...quotes.flatMap(({ title, texts }) => [
      title,
      ...texts.flatMap(({ label, text }) => [...(label ? [`${label}:`] : []), ...barred(text)]),
    ]),
    ...files.flatMap(({ title, diff }) => [title, ...(diff ? barred(diff) : [])]),
    ...(purpose ? [purpose] : []),
  ]
}

/** Each quoted text under a heading of its own. */
export function headedQuotes({ quotes }: ApprovalText): { heading: string; text?: string }[] {
  return quotes.flatMap(({ title, texts }) =>
    texts.length === 0
      ? { heading: title }
      : texts.map(({ label, text }) => ({
          heading: `${title}${label ? `, ${label}` : ''}:`,
          text,
        })),
  )
}

/** Whether a diff adds a character that an editor's own view of it may not show. */
export function addsInvisible(diff: string): boolean {
  return diff.split(/\r?\n/).some(line => line.startsWith('+') && escapeInvisible(line) !== line)
}

/** Whether a call asks to run outside the sandbox. */
export function leavesSandbox({ name, input }: ApprovalRequest['call']): boolean {
  return name === 'Bash' && input.dangerouslyDisableSandbox === true
}

/** An edit's diff, if it says it all. */
function wholeDiff(operation: Examined | undefined): string | undefined {
  const diff = operation?.kind === 'edit' ? operation.diff : undefined
  return diff && !isAbridged(diff) ? diff : undefined
}

function quotesOf({ call, asks }: ApprovalRequest, cwd: string | undefined): Quote[] {
  const operations = asks.map(({ operation }) => operation)
  const lines = operations.filter(operation => operation?.kind === 'shell')
  const how =
    (leavesSandbox(call) ? ', outside the sandbox' : '') +
    (call.input.run_in_background === true ? ', in the background' : '')
  const run = (text: string, folder?: string): Quote => ({
    title: `Run a command${folder && folder !== pathOf(cwd) ? ` in ${shortPath(folder, cwd)}` : ''}${how}`,
    texts: [{ text }],
  })
  const { input_to: taskId, command } = call.input
  if (call.name === 'Bash' && taskId)
    return [
      { title: `Type into the running command ${taskId}`, texts: [{ text: String(command) }] },
    ]
  if (call.name === 'Bash') return [run(String(command), lines[0]?.cwd)]
  const { skill, allowWithoutAsking: rules } = call.input
  if (Array.isArray(rules) && /^(Skill|Approve\w+Tools)$/.test(call.name)) {
    const title = `Let ${skill} use these unasked, until your next message`
    return [{ title, texts: [{ text: rules.join('\n') }] }]
  }
  const isShown = (each: Examined | undefined) =>
    wholeDiff(each) || (each?.kind === 'read' && call.name === 'Read')
  if (operations.length > 0 && operations.every(isShown)) return []
  const texts = Object.entries(call.input).map(([label, value]) => ({
    label,
    text: typeof value === 'string' ? value : JSON.stringify(value, null, 2),
  }))
  return [{ title: `Use ${call.name}`, texts }, ...lines.map(line => run(line.command, line.cwd))]
}

function fileTitleOf(operation: Examined<'read' | 'edit'>, cwd: string | undefined): string {
  const { kind, path, realPath } = operation
  const diff = wholeDiff(operation) ?? ''
  const isGone = /^--- .*\n\+\+\+ \/dev\/null(\n|$)/.test(diff)
  const change = diff.startsWith('--- /dev/null') ? 'Create' : isGone ? 'Delete' : 'Edit'
  const verb = kind === 'read' ? 'Read' : change
  return `${verb} ${shortPath(path, cwd)}${realPath === path ? '' : `, which leads to ${realPath}`}`
}
