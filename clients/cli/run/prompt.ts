import { fstatSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { abortable, type JsonObject, messageOf, type TextPart } from 'taploop'
import { decodeText } from 'taploop/plugins'
import { say } from '../io/print.ts'

const maxBytes = 2_000_000
const stdinWaitMs = 2000
const wayOut = 'If there is none, run the command again with < /dev/null.'
const cameLate = 'The input for that task came late, and follows. Give your answer with it in mind.'

/** The task of a run. */
export interface Prompt {
  readonly parts: TextPart[]
  /** What was piped in after the run had stopped waiting, if any has begun to come. */
  late(signal: AbortSignal): Promise<TextPart[] | undefined>
}

/** The prompt from the command line, followed by whatever is piped in with no pause over `seconds`. */
export async function readPrompt(given: string, seconds: number): Promise<Prompt> {
  const piped = process.stdin.isTTY ? undefined : readPiped()
  // A shell's pipe is waited for, since it may be slow. A socket is what Node gives any program that it
  // starts, and it stays open whether or not the parent ever means to write.
  const isSilent = await piped?.isSilent
  const goesOn = isSilent && given.trim() !== '' && fstatSync(0).isSocket()
  if (goesOn) say('Nothing came on standard input yet; starting without.')
  const parts = partsOf(given, goesOn ? '' : ((await piped?.whole(seconds)) ?? ''))
  if (parts.length === 0) throw new Error('There is no task. Give one: taploop run "what to do".')
  return {
    parts,
    async late(signal) {
      if (!goesOn || !piped?.hasBegun()) return undefined
      const text = await abortable(piped.whole(seconds), signal).catch(error =>
        signal.aborted ? '' : Promise.reject(error),
      )
      return text.trim() === '' ? undefined : partsOf(cameLate, text)
    },
  }
}

/** What is piped in may be anybody's text, so an `@path` in it attaches nothing. */
function partsOf(typed: string, piped: string): TextPart[] {
  const parts: TextPart[] = [
    { type: 'text', text: typed },
    { type: 'text', text: piped, literal: true },
  ]
  return parts.filter(({ text }) => text.trim() !== '')
}

/** A JSON Schema, written out or in a file. */
export async function readSchema(given: string): Promise<JsonObject> {
  try {
    const inline = given.trimStart().startsWith('{')
    return JSON.parse(inline ? given : decodeText(await readFile(given), given))
  } catch (error) {
    throw new Error(`--schema takes a JSON Schema, or a file that holds one: ${messageOf(error)}`)
  }
}

function readPiped(): {
  /** All of it. A pause is told of, and one of `seconds` is an error. */
  whole(seconds: number): Promise<string>
  /** Whether nothing at all came within `stdinWaitMs`. */
  readonly isSilent: Promise<boolean>
  hasBegun(): boolean
} {
  const chunks: Buffer[] = []
  let lastCame = Date.now()
  const read = async (): Promise<string> => {
    let size = 0
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      chunks.push(chunk)
      lastCame = Date.now()
      size += chunk.length
      if (size > maxBytes)
        throw new Error(
          'The piped input is over 2 MB. Save it to a file, and name that in the task.',
        )
    }
    return decodeText(Buffer.concat(chunks), 'The piped input')
  }
  const text = read()
  const hasBegun = (): boolean => chunks.length > 0
  const silence = sleep(stdinWaitMs, undefined, { ref: false }).then(() => !hasBegun())
  async function whole(seconds: number): Promise<string> {
    let isTold = false
    for (;;) {
      const all = await Promise.race([text, sleep(100, undefined, { ref: false })])
      if (all !== undefined) return all
      const silentMs = Date.now() - lastCame
      const advice = hasBegun() ? 'The program that writes it has to end first.' : wayOut
      if (silentMs > seconds * 1000)
        throw new Error(
          `Piped input stayed open and silent for ${seconds} s, and was not sent. ${advice} To wait longer, use --input-wait SECONDS.`,
        )
      if (isTold || silentMs < stdinWaitMs) continue
      say(`Waiting for piped input, for up to ${seconds} s of silence. ${advice}`)
      isTold = true
    }
  }
  return { whole, hasBegun, isSilent: Promise.race([text.then(() => false), silence]) }
}
