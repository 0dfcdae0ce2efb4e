import type { Agent, SessionContext } from 'taploop'
import { head, tail } from './text.ts'

/** Keeps output that is too long for a result, in files that the agent reads unasked. */
export interface OutputFiles {
  /** The folder of the files, once it is made. */
  readonly path?: string
  /** Gives the path of a file with this text, or nothing if it cannot be kept. Never rejects. */
  save(text: string): Promise<string | undefined>
  /** The folder of those files, for a sandbox to show. It exists from then on. Never rejects. */
  folder(): Promise<string | undefined>
}

/** How much of one output a file takes, from its start. Its end is kept too. */
export const maxSavedChars = 4_000_000

/** Not a service, since it needs the gate, and the tools that the gate needs save output too. */
const slot = (): { files?: OutputFiles } => ({})

/** Has a session's long output go to these files until the plugin leaves. */
export function setOutputFiles(
  { agent, hooks }: Pick<SessionContext, 'agent' | 'hooks'>,
  files: OutputFiles,
): void {
  const held = agent.state(slot)
  held.files = files
  hooks.close.tap('output-files', () => {
    if (held.files === files) held.files = undefined
  })
}

/** Where the long output of an agent's session goes, if anywhere. */
export function outputFilesOf(agent: Agent): OutputFiles | undefined {
  return agent.main.state(slot).files
}

/** A text that may have lost a part already. */
export interface PartialText {
  readonly start: string
  /** How many characters between `start` and `end` are gone. */
  readonly dropped: number
  readonly end: string
}

const leftOut = (count: number, more = ''): string =>
  `\n[… ${count} characters left out${more} …]\n`

/** Its start and its end, with a line that counts what is gone between them. */
export function joinParts({ start, dropped, end }: PartialText): string {
  return start + (dropped > 0 ? leftOut(dropped) : '') + end
}

/**
 * Keeps `limit` characters from both ends of a longer text, like `clip`, and names the lines of a
 * file that has the rest. `otherwise` words the way to the rest where no file can be had.
 */
export async function clipToFile(
  output: string | PartialText,
  limit: number,
  agent: Agent,
  otherwise: (shownChars: number) => string = () => '',
): Promise<string> {
  const { start, dropped, end } = bounded(output, limit)
  const whole = joinParts({ start, dropped, end })
  const length = start.length + dropped + end.length
  if (length <= limit) return whole
  const first = head(dropped > 0 ? start : whole, Math.ceil(limit / 2))
  const last = tail(dropped > 0 ? end : whole, Math.floor(limit / 2))
  const omitted = length - first.length - last.length
  const path = omitted > dropped ? await outputFilesOf(agent)?.save(whole) : undefined
  if (!path) return first + leftOut(omitted, otherwise(first.length)) + last
  const lines = `${lineAt(whole, first.length)}-${lineAt(whole, whole.length - last.length - 1)}`
  const share = dropped > 0 ? `${omitted - dropped} of them` : 'They'
  return first + leftOut(omitted, `. ${share} are in ${path}, lines ${lines}`) + last
}

/** The files in which `clipToFile` says that the rest of a text is. */
export function savedFilesIn(text: string): string[] {
  const lines = text.matchAll(
    /\[… \d+ characters left out\. [\w ]+? are in (.{1,4096}?), lines \d+-\d+ …]/g,
  )
  return [...lines].map(([, path = '']) => path)
}

function bounded(output: string | PartialText, limit: number): PartialText {
  if (typeof output !== 'string') return output
  const start = head(output, Math.max(maxSavedChars, limit))
  const end = tail(output.slice(start.length), limit)
  return { start, dropped: output.length - start.length - end.length, end }
}

function lineAt(text: string, index: number): number {
  let line = 1
  for (let at = text.indexOf('\n'); at >= 0 && at < index; at = text.indexOf('\n', at + 1)) line++
  return line
}
