import type { ApprovalRequest, Decision } from 'taploop/plugins'
import {
  addsInvisible,
  escapeInvisible,
  fileTitleOf,
  grantText,
  quotesOf,
  wholeDiff,
} from '../../common/conversation/index.ts'

/** VS Code cuts a notification here, and counts its links' addresses. */
const maxChars = 1000
const excerptChars = 200
/** A notification joins lines and spaces, makes links, and drops `$(word)` as an icon's name. */
const misleading = /\n| {2}|\$\(|\]\(|\[[^\]]*$/

const labels: Readonly<Record<Decision, string>> = {
  once: 'Allow once',
  always: 'Always allow',
  reject: 'Reject',
  redirect: 'Redirect…',
}

/** Text of a model's or a file's, in which a notification finds no link and no icon. */
export const withoutLinks = (text: string): string =>
  escapeInvisible(text).replace(/([\]$])\(/g, '$1 (')

const named = (text: string): string => escapeInvisible(text, 'line')

/** All that the person agrees to, apart from a diff, one statement after the other. */
function statements(request: ApprovalRequest, cwd: string): string[] {
  const { asks, warning, agentId } = request
  const quotes = quotesOf(request, cwd).flatMap(({ title, texts }) =>
    texts.length === 0
      ? named(title)
      : texts.map(
          ({ label, text }) =>
            `${named(label ? `${title}, ${label}` : title)}: ${escapeInvisible(text, 'quote')}`,
        ),
  )
  const files = asks.flatMap(({ operation }) =>
    operation?.kind === 'read' || operation?.kind === 'edit'
      ? named(fileTitleOf(operation, cwd))
      : [],
  )
  return [
    ...(warning ? [`Warning: ${named(warning)}`] : []),
    ...(agentId === 'main' ? [] : ['A sub-agent asks']),
    ...quotes,
    ...new Set(files),
  ]
}

/** What `always` would store. Empty if it is not on offer. */
function granted({ grants, decisions }: ApprovalRequest): string {
  return decisions.includes('always') ? named(grants.map(grantText).join('; ')) : ''
}

function editsOf({ asks }: ApprovalRequest): { path: string; diff: string }[] {
  const edits = asks.flatMap(({ operation }) => {
    const diff = wholeDiff(operation)
    return operation?.kind === 'edit' && diff ? { path: operation.path, diff } : []
  })
  return [...new Map(edits.map(edit => [edit.path, edit])).values()]
}

/**
 * The edit that a request is about, if one diff says it all. A diff has no room for a warning,
 * and may hide a character.
 */
export function soleEditOf(request: ApprovalRequest): { path: string; diff: string } | undefined {
  const [edit, ...more] = editsOf(request)
  const isAll = more.length === 0 && !request.warning && quotesOf(request, undefined).length === 0
  return isAll && edit && !addsInvisible(edit.diff) && named(edit.path) === edit.path
    ? edit
    : undefined
}

/** Whether a line changes only in the white space at its ends, which the diff editor may ignore. */
export function reindents(diff: string): boolean {
  const lines = diff.split(/\r?\n/)
  const side = (sign: string): string[] =>
    lines.filter(line => line.startsWith(sign)).map(line => line.slice(1))
  const removed = new Set(side('-'))
  const trimmed = new Set([...removed].map(line => line.trim()))
  return side('+').some(line => line.trim() && !removed.has(line) && trimmed.has(line.trim()))
}

/** A request in full, as a document. */
export function fullText(request: ApprovalRequest, cwd: string): string {
  const reasons = new Set(request.asks.flatMap(({ reason }) => reason ?? []))
  const always = granted(request) ? `“Always” allows ${granted(request)}.` : []
  const diffs = editsOf(request).map(({ diff }) => diff.replaceAll('\r\n', '\n'))
  const rest = [[...reasons].map(named), always, diffs].flat()
  return `${[...statements(request, cwd), ...rest.map(text => escapeInvisible(text))].join('\n\n')}\n`
}

/** A notification's text. One that cannot show the request as it is offers no way to allow it. */
export function notificationOf(request: ApprovalRequest, cwd: string, token: string): string {
  const said = statements(request, cwd).join(' · ')
  const always = granted(request)
  const link = (command: string, label: string): string =>
    `[${label}](command:taploop.approval.${command}?${encodeURIComponent(JSON.stringify([token]))})`
  const withLinks = (text: string, decisions: readonly Decision[], review: string): string => {
    const links = decisions.map(
      each => link(each, labels[each]) + (each === 'always' ? ` (${always})` : ''),
    )
    return `${text} — ${[...links, link('review', review)].join(' · ')}`
  }
  const whole = withLinks(said, request.decisions, 'Review')
  if (whole.length <= maxChars && !misleading.test(said) && !misleading.test(always)) return whole
  const refusals = request.decisions.filter(each => each === 'reject' || each === 'redirect')
  return withLinks(`${withoutLinks(said.slice(0, excerptChars))}…`, refusals, 'Review to allow')
}
