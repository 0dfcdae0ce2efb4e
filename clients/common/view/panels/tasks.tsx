import { useLayoutEffect, useState } from 'preact/hooks'
import type { TaskInfo } from 'taploop/plugins'
import { counted, escapeControls } from '../../wording/index.ts'
import { Icon } from '../parts/icon.tsx'
import { useFollowing } from '../parts/scroll.tsx'
import { problemOf } from '../problems.ts'
import { printed } from '../text.ts'
import type { PanelSession } from '../types.ts'
import { useList } from './reading.tsx'

const icons = {
  running: 'spin',
  completed: 'check',
  failed: 'cross',
  stopped: 'barred',
  lost: 'warning',
} as const
const maxOutput = 64_000

interface Props {
  readonly session: PanelSession
  readonly task: TaskInfo
}

/** Events only say when to read on: a page by its cursor can neither double nor miss any text. */
function useOutput(session: PanelSession, id: string): string | undefined {
  const [output, setOutput] = useState<string>()
  useLayoutEffect(() => {
    const reader = { text: '', cursor: 0, isBusy: false, hasMore: false, isClosed: false }
    async function read(): Promise<void> {
      reader.hasMore = true
      if (reader.isBusy) return
      reader.isBusy = true
      try {
        while (reader.hasMore && !reader.isClosed) {
          reader.hasMore = false
          const answer = await session.call('task.peek', { id, cursor: reader.cursor })
          const { text, skipped, cursor, more } = answer
          const all = `${reader.text}${skipped > 0 ? `${reader.text && '\n'}[… ${counted(skipped, 'character')} not kept …]\n` : ''}${text}`
          reader.text = all.length > maxOutput ? `[…]\n${all.slice(-maxOutput)}` : all
          reader.cursor = cursor
          reader.hasMore ||= more
          if (!more) setOutput(reader.text)
        }
      } catch (error) {
        setOutput(`${reader.text}\n${problemOf(error)}`)
      }
      reader.isBusy = false
    }
    const off = session.on(event => {
      const isNews =
        (event.type === 'task.output' && event.taskId === id) ||
        (event.type === 'task.updated' && event.task.id === id)
      if (isNews || event.type === 'stream.reset') void read()
    })
    void read()
    return () => {
      reader.isClosed = true
      off()
    }
  }, [session, id])
  return output
}

function Output({ session, task }: Props) {
  const output = useOutput(session, task.id)
  const { box } = useFollowing<HTMLDivElement>()
  return (
    <div class="tl-tool-body">
      <div ref={box} class="tl-scrolls">
        <pre class="tl-output">
          {output === undefined ? 'Loading…' : printed(output).trimEnd() || 'No output.'}
        </pre>
      </div>
    </div>
  )
}

function Task({ session, task }: Props) {
  const { id, status, description, exitCode } = task
  const [isOpen, setOpen] = useState(false)
  const [problem, setProblem] = useState<string>()
  const stop = () =>
    session.call('task.stop', { id }).then(
      () => setProblem(undefined),
      error => setProblem(problemOf(error)),
    )
  return (
    <li class={`tl-is-${status}`}>
      <div class="tl-row">
        <button
          type="button"
          class="tl-fold"
          title={`${id}: ${escapeControls(description)}`}
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        >
          <Icon name={icons[status]} />
          <code class="tl-cut">{escapeControls(description)}</code>
          <small>{status === 'failed' && exitCode ? `exit ${exitCode}` : status}</small>
          <Icon name="right" />
        </button>
        {status === 'running' && (
          <button type="button" class="tl-quiet" aria-label={`Stop ${id}`} onClick={stop}>
            Stop
          </button>
        )}
      </div>
      {problem && status === 'running' && (
        <p role="alert" class="tl-notice tl-error">
          {escapeControls(problem)}
        </p>
      )}
      {isOpen && <Output session={session} task={task} />}
    </li>
  )
}

/** The newest first. */
export function TaskPanel({ session }: { readonly session: PanelSession }) {
  const tasks = useList(session, 'task.list', 'task.updated')
  if (!tasks) return null
  if (tasks.length === 0) return <p class="tl-empty">No background tasks.</p>
  return (
    <ul class="tl-tasks" aria-label="Background tasks">
      {tasks.toReversed().map(task => (
        <Task key={task.id} session={session} task={task} />
      ))}
    </ul>
  )
}
