import { messageOf } from 'taploop'
import type { TaskEnding, TaskInfo, TaskPage, TextStream } from 'taploop/kit'
import { escapeFilter, TerminalLines } from 'taploop/kit'
import type { TaskOutput } from './output.ts'
import type { Seen } from './records.ts'

const pushMs = 100
const pushChars = 16_000

/** How a running task reaches its work, and those who follow it. */
export interface TaskLinks {
  /** Sees the output before it is kept, since a page of it could hold half of a secret. */
  readonly redaction: TextStream
  stop(): Promise<void>
  printed(page: TaskPage): void
  ended(result: string | undefined): void
}

/** One task, from its start until it is forgotten. */
export class Task {
  info: TaskInfo
  readonly output: TaskOutput
  /** How long the agent has waited for it in vain. */
  waitedMs = 0
  /** It is from before a resume, so the output that no call had read is gone. */
  readonly recovered: boolean
  /** Dropped at its end, and with them all that the work held. */
  #links: TaskLinks | undefined
  #stopping: Promise<void> | undefined
  #result: string | undefined
  /** What the agent had seen after each entry, for a rewind to go back to. */
  readonly #seen: (Seen & { readonly seq: number })[] = []
  readonly #escapes = escapeFilter()
  readonly #lines = new TerminalLines()
  #resultAt = 0
  #pushed = 0
  #timer: NodeJS.Timeout | undefined

  constructor(info: TaskInfo, output: TaskOutput, links?: TaskLinks) {
    this.info = info
    this.output = output
    this.recovered = !links
    this.#links = links
  }

  get running(): boolean {
    return this.info.status === 'running'
  }

  /** How far the agent has read. It gets the answer, not the way to it. */
  get cursor(): number {
    return Math.max(this.#seen.at(-1)?.cursor ?? 0, this.#resultAt)
  }

  /** Its end is in the agent's history. */
  get told(): boolean {
    return this.#seen.at(-1)?.told ?? false
  }

  get askedToStop(): boolean {
    return this.#stopping !== undefined
  }

  see(seq: number, { told, cursor = 0 }: Seen): void {
    const before = this.#seen.at(-1)?.cursor ?? 0
    this.#seen.push({ seq, told: this.told || told, cursor: Math.max(before, cursor) })
  }

  /** A task whose start is taken back too is left as it is: the agent does not wait for it. */
  rewind(seq: number, through: number): void {
    const then = this.#seen.findLast(seen => seen.seq <= through)
    if (then) this.#seen.push({ ...then, seq })
  }

  write(text: string, skipped = 0): void {
    const redaction = this.#links?.redaction
    if (!redaction) return
    const cutOff = skipped > 0 ? (this.#escapes.end() + redaction.end()).length : 0
    if (skipped > 0) this.output.add(this.#lines.end())
    this.output.add(this.#lines.add(redaction.add(this.#escapes.add(text))), skipped + cutOff)
    if (!this.#timer) this.#tick()
  }

  /** Adds the unfinished line to the output, for a reader who wants to see a progress bar. */
  flush(): void {
    this.output.add(this.#lines.flush())
    if (!this.#timer) this.#tick()
  }

  /** Work that is being stopped ends when nothing of it is left, whatever its owner reports. */
  end(ending: TaskEnding): void {
    if (this.#stopping) this.#result ??= ending.result
    else this.#finish(ending)
  }

  /** Resolves when it has ended. Never rejects. */
  async stop(): Promise<void> {
    const links = this.#links
    if (!links) return
    this.#stopping ??= Promise.resolve()
      .then(() => links.stop())
      .then(
        () => this.#finish({ status: 'stopped', result: this.#result }),
        error => this.#finish({ status: 'failed', result: `Cannot stop it: ${messageOf(error)}` }),
      )
    await this.#stopping
  }

  #finish({ status, exitCode, result }: TaskEnding): void {
    const links = this.#links
    if (!links) return
    this.#links = undefined
    clearTimeout(this.#timer)
    this.output.add(this.#lines.add(links.redaction.end()) + this.#lines.end())
    if (result) {
      if (this.output.latest(0, 1).text.trim()) this.output.add('\n')
      this.#resultAt = this.output.length
      this.output.add(result)
    }
    this.#push(links)
    this.info = Object.freeze({ ...this.info, status, ...(exitCode !== undefined && { exitCode }) })
    links.ended(result)
  }

  #tick(): void {
    this.#timer = undefined
    if (!this.#lines.isRedrawing) this.output.add(this.#lines.flush())
    if (!this.#links || this.#pushed === this.output.length) return
    this.#timer = setTimeout(() => this.#tick(), pushMs)
    this.#push(this.#links)
  }

  #push(links: TaskLinks): void {
    const page = this.output.latest(this.#pushed, pushChars)
    this.#pushed = page.cursor
    if (page.text) links.printed(page)
  }
}
