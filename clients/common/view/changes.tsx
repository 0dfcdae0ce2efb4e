import { useEffect, useState } from 'preact/hooks'
import type { Checkpoint, FileChange, FileDiff, RewindOutcome } from 'taploop/plugins'
import { counted, diffCounts, escapeControls, shortPath } from '../wording/index.ts'
import { useStore } from './parts/context.tsx'
import { Counts, FoldedDiff } from './parts/diff.tsx'
import { Icon } from './parts/icon.tsx'

const foldedFiles = 6

/** What to take back: a turn, or one of its files. */
interface Target {
  readonly id: string
  readonly path?: string
}

function FileDiffOf({ id, path }: Required<Target>) {
  const store = useStore()
  const [file, setFile] = useState<FileDiff>()
  useEffect(() => {
    void store.attempt(async () =>
      setFile((await store.session.call('checkpoint.changes', { id, path }))[0]),
    )
  }, [id, path])
  if (!file?.diff) {
    const why = file?.omitted ? `No diff (${file.omitted.replaceAll('_', ' ')}).` : 'Loading…'
    return <p class="tl-byline">{why}</p>
  }
  return (
    <div class="tl-scrolls">
      <p class="tl-byline">
        <Counts counts={diffCounts(file.diff)} />
      </p>
      <FoldedDiff diff={file.diff} />
    </div>
  )
}

interface RowProps {
  readonly id: string
  readonly file: FileChange
  revert(target: Target): void
}

function FileRow({ id, file: { path, change, revertedBy }, revert }: RowProps) {
  const { cwd, turn } = useStore().state
  const [isOpen, setOpen] = useState(false)
  const name = escapeControls(shortPath(path, cwd))
  const action = (verb: string, id: string) => (
    <button
      type="button"
      class="tl-quiet"
      aria-label={`${verb} ${name}`}
      disabled={Boolean(turn)}
      onClick={() => revert({ id, path })}
    >
      {verb}
    </button>
  )
  return (
    <li>
      <div class="tl-row">
        <button
          type="button"
          class="tl-fold"
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        >
          <Icon name="right" />
          <code class="tl-cut">{name}</code>
          <small>{revertedBy ? 'reverted' : change}</small>
        </button>
        {!revertedBy && action('Revert', id)}
      </div>
      {isOpen && <FileDiffOf id={id} path={path} />}
      {/* Not where Revert was, or a second click would undo the first. */}
      {isOpen && revertedBy && <div class="tl-tool-actions">{action('Redo', revertedBy)}</div>}
    </li>
  )
}

/** The files that a turn changed, with a way to take back each, or all. */
export function TurnChanges({ checkpoint: { id, files } }: { readonly checkpoint: Checkpoint }) {
  const store = useStore()
  const [isWhole, setWhole] = useState(false)
  const [last, setLast] = useState<{ target: Target; outcome: RewindOutcome }>()
  function revert(target: Target, force = false): void {
    store.tell(undefined)
    void store.attempt(async () => {
      const outcome = await store.session.call('checkpoint.revert', { ...target, force })
      setLast({ target, outcome })
    })
  }
  const standing = files.filter(file => !file.revertedBy && !file.besideTask)
  const isConflict = last?.outcome.status === 'conflict'
  const told = isConflict
    ? last.outcome.conflicts
    : last?.outcome.cannotUndo.filter(({ kind }) => kind !== 'mode')
  const isUndone = files.every(file => file.revertedBy)
  return (
    <section class="tl-changes" aria-label="Changes of this turn">
      <div class="tl-row">
        <Icon name="file" />
        <b class="tl-cut">
          {counted(files.length, 'file')} {isUndone ? 'reverted' : 'changed'}
        </b>
        {standing.length > 0 && files.length > 1 && (
          <button
            type="button"
            class="tl-quiet"
            disabled={Boolean(store.state.turn)}
            onClick={() => revert({ id })}
          >
            Revert all
          </button>
        )}
      </div>
      <ul>
        {(isWhole ? files : files.slice(0, foldedFiles)).map(file => (
          <FileRow key={file.path} id={id} file={file} revert={revert} />
        ))}
      </ul>
      {files.length > foldedFiles && (
        <button
          type="button"
          class="tl-quiet"
          aria-expanded={isWhole}
          onClick={() => setWhole(!isWhole)}
        >
          {isWhole ? 'Show fewer' : `Show all ${files.length}`}
        </button>
      )}
      {last && told && told.length > 0 && (
        <div class="tl-byline" role="alert">
          <b>{isConflict ? 'Nothing was reverted.' : 'Not everything can be taken back.'}</b>
          {told.slice(0, 10).map(({ message }) => (
            <p>{escapeControls(message)}</p>
          ))}
          {told.length > 10 && <p>And {told.length - 10} more.</p>}
          {isConflict && (
            <button type="button" class="tl-quiet" onClick={() => revert(last.target, true)}>
              Revert anyway
            </button>
          )}
        </div>
      )}
    </section>
  )
}
