import {
  appendFileSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  readSync,
  statSync,
} from 'node:fs'
import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { parseStored, writeStored } from 'taploop/kit/workspace'
import type { SendResult } from '../types.ts'
import { keyOf, markerOf } from './markers.ts'

const format = 'taploop-sends'

/** Where a send's line is in the file of results, if it has one. */
type State = 'started' | 'withdrawn' | readonly [offset: number, length: number]

/**
 * What became of each `send` of a session. `sends.jsonl` has a short line for each change, so that
 * it is quick to search, and points into `results.jsonl`. Each line is written with the line feed
 * before it, so one that was torn spoils no other.
 */
export class SendFiles {
  readonly #folder: string
  readonly #index: string
  readonly #results: string

  constructor(folder: string) {
    this.#folder = folder
    this.#index = join(folder, 'sends.jsonl')
    this.#results = join(folder, 'results.jsonl')
  }

  /** `started`: it has no result, or a power cut has taken that. */
  find(requestId: string): SendResult | 'started' | undefined {
    // Earlier releases kept a file for each send, which was empty until it had the result.
    const own = markerOf(this.#folder, 'send', requestId)
    if (existsSync(own)) return parsed<SendResult>(readFileSync(own)) ?? 'started'
    const key = keyOf(requestId)
    const state = this.#stateOf(key)
    if (typeof state === 'object') return this.#resultAt(key, ...state) ?? 'started'
    return state === 'started' ? state : undefined
  }

  /** Resolves once no crash or power cut would let a repeat run. */
  async start(requestId: string): Promise<void> {
    if (sizeOf(this.#index) === 0) await writeStored(this.#index, format, {})
    this.#note(requestId, 'started')
    try {
      const file = await open(this.#index, 'a')
      await file.datasync().finally(() => file.close())
    } catch (error) {
      this.withdraw(requestId)
      throw error
    }
  }

  /** For a send of which nothing ran. */
  withdraw(requestId: string): void {
    this.#note(requestId, 'withdrawn')
  }

  end(requestId: string, result: SendResult): void {
    const line = Buffer.from(`\n${JSON.stringify([keyOf(requestId), result])}`)
    const offset = sizeOf(this.#results)
    appendFileSync(this.#results, line, { mode: 0o600 })
    this.#note(requestId, [offset, line.length])
  }

  #note(requestId: string, state: State): void {
    const line = `\n${JSON.stringify([keyOf(requestId), state])}`
    // The file of a session that was deleted meanwhile must not come back without its header.
    if (sizeOf(this.#index) > 0) appendFileSync(this.#index, line)
  }

  #stateOf(key: string): State | undefined {
    if (sizeOf(this.#index) === 0) return undefined
    const bytes = readFileSync(this.#index)
    const lineAt = (start: number): Buffer => {
      const end = bytes.indexOf('\n', start)
      return bytes.subarray(start, end < 0 ? undefined : end)
    }
    parseStored(String(lineAt(0)), this.#index, format)
    let state: State | undefined
    for (let at = bytes.indexOf(key); at >= 0; at = bytes.indexOf(key, at + 1))
      state = parsed<[string, State]>(lineAt(at - '["'.length))?.[1] ?? state
    return state
  }

  #resultAt(key: string, offset: number, length: number): SendResult | undefined {
    if (sizeOf(this.#results) < offset + length) return undefined
    const [bytes, file] = [Buffer.alloc(length), openSync(this.#results, 'r')]
    try {
      readSync(file, bytes, 0, length, offset)
    } finally {
      closeSync(file)
    }
    const line = parsed<[string, SendResult]>(bytes)
    return line?.[0] === key ? line[1] : undefined
  }
}

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0

/** Gives nothing for a line that is torn. A power cut may leave zeros for what came after it. */
function parsed<Value>(bytes: Buffer): Value | undefined {
  try {
    return JSON.parse(String(bytes.includes(0) ? bytes.subarray(0, bytes.indexOf(0)) : bytes))
  } catch {
    return undefined
  }
}
