import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'

/**
 * Asks at the terminal until `read` makes something of a line. Gives nothing if the input ends or
 * the signal aborts. The terminal is read only meanwhile, so that a run in the background goes on.
 */
export async function question<Answer>(
  prompt: string,
  read: (line: string) => Answer | undefined,
  signal?: AbortSignal,
): Promise<Answer | undefined> {
  await discardTyped()
  if (signal?.aborted) return undefined
  process.stderr.write(prompt)
  const lines = createInterface({ input: process.stdin, terminal: false, signal })
  try {
    for await (const line of lines) {
      const answer = read(line.trim())
      if (answer !== undefined) return answer
      process.stderr.write(prompt)
    }
    return undefined
  } finally {
    lines.close()
  }
}

/** What was typed before a question must not answer it. Raw mode also lets go of half a line. */
async function discardTyped(): Promise<void> {
  const { stdin } = process
  const ctrlC = 3
  const watch = (typed: Buffer): void =>
    void (typed.includes(ctrlC) && process.kill(process.pid, 'SIGINT'))
  stdin.setRawMode(true).on('data', watch).resume()
  await sleep(100)
  stdin.off('data', watch).pause().setRawMode(false)
}

/** "Yes please" is no instruction to do something else, and not plainly consent either. */
export function isInstruction(line: string): boolean {
  return line.length >= 3 && !/^(yes|yeah|yep|ok|okay|sure)\b/i.test(line)
}
