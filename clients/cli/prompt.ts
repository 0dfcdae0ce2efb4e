import { fstatSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { type JsonObject, messageOf, type TextPart } from 'taploop'
import { decodeText } from 'taploop/plugins'
import { say } from './terminal.ts'

const maxBytes = 2_000_000
const patienceMs = 2000

/** The prompt from the command line, followed by whatever is piped in. */
export async function readPrompt(given: string): Promise<TextPart[]> {
  const piped = process.stdin.isTTY ? '' : await readPiped(given.trim() !== '')
  // What is piped in may be anybody's text, so an `@path` in it attaches nothing.
  const parts: TextPart[] = [
    { type: 'text', text: given },
    { type: 'text', text: piped, literal: true },
  ]
  const prompt = parts.filter(({ text }) => text.trim() !== '')
  if (prompt.length === 0) throw new Error('There is no task. Give one: taploop run "what to do".')
  return prompt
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

async function readPiped(optional: boolean): Promise<string> {
  const { stdin } = process
  // A shell's pipe is waited for, however slow. A socket is what Node gives any program that it
  // starts, and it stays open whether or not the parent ever means to write.
  const mayBeUnused = optional && fstatSync(0).isSocket()
  let abandoned = false
  const silence = setTimeout(() => {
    abandoned = mayBeUnused
    if (abandoned) stdin.destroy()
    say(
      abandoned ? 'Nothing came on standard input; going on without.' : 'Waiting for piped input…',
    )
  }, patienceMs)

  const chunks: Buffer[] = []
  let size = 0
  try {
    for await (const chunk of stdin as AsyncIterable<Buffer>) {
      clearTimeout(silence)
      size += chunk.length
      if (size > maxBytes)
        throw new Error(
          'The piped input is over 2 MB. Save it to a file, and name that in the task.',
        )
      chunks.push(chunk)
    }
  } catch (error) {
    if (!abandoned) throw error
  } finally {
    clearTimeout(silence)
  }
  return decodeText(Buffer.concat(chunks), 'The piped input')
}
