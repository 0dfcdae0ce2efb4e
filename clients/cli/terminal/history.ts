import { appendFileSync, mkdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { replaceFileSync, unlessMissing } from 'taploop/kit/workspace'

const version = 1
const maxEntries = 1000
const maxChars = 10_000

function entryIn(line: string): { version?: number; cwd?: string; text?: unknown } | undefined {
  try {
    return JSON.parse(line)
  } catch {
    // A line that a crash tore costs only itself.
    return undefined
  }
}

/** What a person has sent, by folder. Each line has its version, so any number of processes may append. */
export class History {
  readonly #home: string
  readonly #path: string
  readonly #cwd: string

  constructor(home: string, cwd: string) {
    this.#home = home
    this.#path = join(home, 'history.jsonl')
    this.#cwd = cwd
  }

  /** This folder's messages, oldest first. The file is cut back once it has doubled. */
  load(): string[] {
    const lines = this.#lines()
    if (lines.length > 2 * maxEntries)
      replaceFileSync(this.#path, lines.slice(-maxEntries).join('\n'), 0o600)
    return lines
      .map(entryIn)
      .flatMap(entry =>
        entry?.version === version && entry.cwd === this.#cwd && typeof entry.text === 'string'
          ? [entry.text]
          : [],
      )
  }

  add(text: string): void {
    if (text.length > maxChars) return
    mkdirSync(this.#home, { recursive: true, mode: 0o700 })
    this.#refusePipe()
    appendFileSync(this.#path, `\n${JSON.stringify({ version, cwd: this.#cwd, text })}`, {
      mode: 0o600,
    })
  }

  /** Opening one would stop the whole program. `/dev/null` is a fair way to keep no history. */
  #refusePipe(): void {
    if (statSync(this.#path, { throwIfNoEntry: false })?.isFIFO())
      throw new Error(`${this.#path} is a pipe, not a file.`)
  }

  #lines(): string[] {
    this.#refusePipe()
    return new TextDecoder().decode(unlessMissing(() => readFileSync(this.#path))).split('\n')
  }
}
