import { StringDecoder } from 'node:string_decoder'
import { TaploopError } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'

/** A path, and the rest of its line of output if there is one. */
export interface Hit {
  readonly path: string
  readonly rest: string
}

/**
 * What ripgrep prints: `paths`, each ended by NUL, or `lines`, in which the NUL is followed by text
 * up to a line feed. `bytes` are such lines, with one character for each byte.
 */
type Printed = 'paths' | 'lines' | 'bytes'

/** What the runs of ripgrep in one call share. */
export interface Runner {
  readonly workspace: WorkspaceService
  readonly signal: AbortSignal
  /** Set when a run could not open something. */
  incomplete: boolean
}

/** Messages about single files are off, since they could name one that must stay hidden. */
const always = ['--no-config', '--no-messages', '--null', '--color=never', '--line-buffered']

const silenceMs = 300

/**
 * Runs ripgrep and yields its hits as they come. Leaving the loop stops the process.
 * `whenSilent` runs while it prints nothing for a while, and ends the search by throwing.
 */
export async function* ripgrep(
  runner: Runner,
  args: readonly string[],
  prints: Printed,
  whenSilent?: (signal: AbortSignal) => Promise<void>,
): AsyncGenerator<Hit[]> {
  const { workspace, signal } = runner
  signal.throwIfAborted()
  const child = await workspace.spawn({
    program: 'ripgrep',
    args: [...always, ...args],
    cwd: workspace.root,
    leavesNothing: true,
  })
  const stop = (): Promise<void> => child.stop()
  signal.addEventListener('abort', stop)
  try {
    signal.throwIfAborted()
    const complaint = startOf(child.stderr).catch(() => '')
    yield* hitsIn(whenSilent ? watched(child.stdout, whenSilent) : child.stdout, prints)
    const { code } = await child.exited
    signal.throwIfAborted()
    if (code === 0 || code === 1) return
    const message = await complaint
    if (message || code !== 2) throw failure(message)
    runner.incomplete = true
  } finally {
    signal.removeEventListener('abort', stop)
    await stop()
  }
}

async function* watched(
  stdout: AsyncIterable<Uint8Array>,
  whenSilent: (signal: AbortSignal) => Promise<void>,
): AsyncGenerator<Uint8Array> {
  const chunks = stdout[Symbol.asyncIterator]()
  try {
    for (;;) {
      const waiting = new AbortController()
      const { done, value } = await new Promise<IteratorResult<Uint8Array>>((resolve, reject) => {
        const timer = setTimeout(() => whenSilent(waiting.signal).catch(reject), silenceMs)
        waiting.signal.addEventListener('abort', () => clearTimeout(timer))
        chunks.next().then(resolve, reject)
      }).finally(() => waiting.abort())
      if (done) return
      yield value
    }
  } finally {
    // Not awaited, since a read that is still pending ends only when the process is stopped.
    chunks.return?.().catch(() => {})
  }
}

async function* hitsIn(stdout: AsyncIterable<Uint8Array>, prints: Printed): AsyncGenerator<Hit[]> {
  const decoder = new StringDecoder(prints === 'bytes' ? 'latin1' : 'utf8')
  // A path may hold line feeds and a line may hold NULs, so each field has its own terminator.
  const record = prints === 'paths' ? /([^\0]*)\0/gy : /([^\0]*)\0([^\n]*)\n/gy
  let pending = ''
  for await (const chunk of stdout) {
    pending += decoder.write(Buffer.from(chunk))
    if (!chunk.includes(prints === 'paths' ? 0 : 10)) continue
    const hits: Hit[] = []
    let used = 0
    for (const [whole, path = '', rest = ''] of pending.matchAll(record)) {
      hits.push({ path, rest: rest.replace(/\r$/, '') })
      used += whole.length
    }
    pending = pending.slice(used)
    yield hits
  }
}

async function startOf(stream: AsyncIterable<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder()
  let text = ''
  for await (const chunk of stream)
    if (text.length < 20_000) text += decoder.decode(chunk, { stream: true })
  return text
}

/** Only the first paragraph, since the rest recommends flags that a model cannot pass. */
export function failure(complaint: string): TaploopError {
  const [cause = ''] = complaint
    .replace(/^rg: /, '')
    .trim()
    .split(/\r?\n\r?\n/)
  if (cause.includes('is not allowed in a regex'))
    return new TaploopError('invalid_pattern', `${cause}. To match across lines, set multiline.`)
  if (cause.startsWith('regex parse error'))
    return new TaploopError(
      'invalid_pattern',
      `${cause}\nThe syntax is Rust's. Put a backslash before a literal ( ) [ ] { } . * + ? or |.`,
    )
  return new TaploopError('search_failed', `The search failed: ${cause || 'ripgrep was killed'}.`)
}
