import { useState } from 'preact/hooks'
import type { Item, ToolItem } from '../conversation/index.ts'
import { counted, displayOf, escapeControls, shortPath, startOf } from '../wording/index.ts'
import { MoveToBackground } from './parts/background.tsx'
import { useStore } from './parts/context.tsx'
import { Counts, FoldedDiff } from './parts/diff.tsx'
import { Escaped } from './parts/escaped.tsx'
import { Icon, type IconName } from './parts/icon.tsx'
import { Markdown } from './parts/markdown.tsx'
import { Result } from './parts/result.tsx'
import { printed } from './text.ts'

const looks: Readonly<Record<ToolItem['status'], readonly [IconName, string]>> = {
  waiting: ['clock', 'Waits for approval'],
  running: ['spin', 'Running'],
  ok: ['check', 'Done'],
  error: ['cross', 'Failed'],
  denied: ['barred', 'Denied'],
  cancelled: ['barred', 'Cancelled'],
  unknown: ['warning', 'Outcome unknown'],
}
const liveLines = 8

interface FileProps extends Pick<ToolItem, 'path' | 'diff' | 'summary'> {
  readonly turnId?: string
  readonly removed?: boolean
  /** The call has several files, so each row says which it is for. */
  readonly isNamed?: boolean
}

/** What the host can do with a file of a call. */
function FileActions({ turnId, path, diff, summary, removed, isNamed }: FileProps) {
  const store = useStore()
  const { host } = store
  if (!path) return null
  const actions = {
    Open: !removed && host.openFile && (() => host.openFile?.(path)),
    Diff: diff && turnId && host.showDiff && (() => host.showDiff?.({ turnId, path })),
  }
  if (!Object.values(actions).some(Boolean)) return null
  return (
    <div class="tl-tool-actions">
      {isNamed && <code class="tl-cut">{escapeControls(summary)}</code>}
      {Object.entries(actions).map(
        ([name, run]) =>
          run && (
            <button
              type="button"
              class="tl-quiet"
              aria-label={`${name} ${escapeControls(summary)}`}
              onClick={() => store.attempt(run)}
            >
              {name}
            </button>
          ),
      )}
    </div>
  )
}

function Body({ item }: { readonly item: ToolItem }) {
  const { subject, diff, status, view } = item
  const isPlan = displayOf(item).shownAs === 'Plan'
  if (view) return <Result view={view} />
  if (diff) return <FoldedDiff diff={diff} />
  const all = printed(item.output).trimEnd()
  const output = status === 'running' ? all.split('\n').slice(-liveLines).join('\n') : all
  return (
    <>
      {subject && isPlan && <Markdown text={subject} />}
      {subject && !isPlan && (
        <pre class="tl-output tl-subject">
          <Escaped text={subject} />
        </pre>
      )}
      {output && <pre class="tl-output">{output}</pre>}
    </>
  )
}

function noteOf({ status, exitCode, taskId, lines = 0, view }: ToolItem): string {
  if (exitCode) return `exit ${exitCode}`
  if (['denied', 'cancelled', 'unknown'].includes(status)) return looks[status][1].toLowerCase()
  if (view) return startOf(view.summary ?? '')
  return taskId ?? (lines > 1 && status === 'ok' ? counted(lines, 'line') : '')
}

/** A call. It is open while it prints, and if it has a view, changed a file or failed. */
export function Tool({ item }: { readonly item: ToolItem & Item }) {
  const { name, title, summary, output, view, details, agent } = item
  const diff = view?.type === 'diff' ? view.diff : item.diff
  const status = item.exitCode ? 'error' : item.status
  const { cwd } = useStore().state
  const [chosen, choose] = useState<boolean>()
  const hasBody = Boolean(output || diff || view || details || item.subject)
  const isTelling =
    Boolean(diff || view) || status === 'error' || (status === 'running' && output !== '')
  const isOpen = hasBody && (chosen ?? isTelling)
  const [icon, label] = looks[status]
  return (
    <div class={`tl-tool tl-is-${status}`}>
      <button
        type="button"
        class="tl-fold"
        aria-expanded={hasBody ? isOpen : undefined}
        disabled={!hasBody}
        title={escapeControls(title ? `${name} ${summary}` : summary)}
        onClick={() => choose(!isOpen)}
      >
        <Icon name={icon} label={label} />
        <b class="tl-cut">{escapeControls(title ?? displayOf(item).shownAs ?? name)}</b>
        <code class="tl-cut">{escapeControls(summary)}</code>
        {(!diff || view?.summary) && <small class="tl-cut">{escapeControls(noteOf(item))}</small>}
        {item.counts && <Counts counts={item.counts} />}
        {hasBody && <Icon name="right" />}
      </button>
      {isOpen && (
        <div class="tl-tool-body">
          <div class="tl-scrolls">
            <Body item={item} />
            {details && <Result view={details} />}
          </div>
          {agent && <div class="tl-byline">By the sub-agent “{escapeControls(agent)}”</div>}
          <FileActions {...item} />
          {item.files?.map(file => (
            <FileActions
              {...file}
              turnId={item.turnId}
              summary={shortPath(file.path, cwd)}
              isNamed
            />
          ))}
        </div>
      )}
      {status === 'running' && name === 'Bash' && !agent && (
        <MoveToBackground callId={item.callId} />
      )}
    </div>
  )
}
