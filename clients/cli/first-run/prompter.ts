import { createInterface } from 'node:readline'
import { escapeInvisible, oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import { question } from '../io/question.ts'

/** Whoever answers the first run's questions. An answer is `undefined` if they have left. */
export interface Prompter {
  say(text: string): void
  ask(prompt: string): Promise<string | undefined>
  /** What is typed is not shown. */
  askSecret(prompt: string): Promise<string | undefined>
}

/** The person left without choosing. */
export class Cancelled extends Error {}

/** The person at this process's terminal. */
export const atTerminal: Prompter = {
  say,
  ask: prompt => question(prompt, line => line),
  askSecret(prompt) {
    // With no output it edits the line and echoes nothing. The echo is off before the prompt shows.
    const lines = createInterface({ input: process.stdin, terminal: true, historySize: 0 })
    process.stderr.write(prompt)
    // Left paused after Ctrl-Z, the process would end, and the key be typed into the shell.
    lines.on('SIGCONT', () => {
      lines.resume()
      setImmediate(() => process.stderr.write(prompt))
    })
    return new Promise(resolve => {
      lines.once('line', line => {
        resolve(line.trim())
        lines.close()
      })
      lines.once('close', () => {
        say('')
        resolve(undefined)
      })
    })
  },
}

/** Asks until there is an answer. Enter alone takes `usual`, if there is one. */
export async function demand(prompter: Prompter, what: string, usual?: string): Promise<string> {
  for (;;) {
    const answer = await prompter.ask(usual ? `${what} [${oneLine(usual)}]: ` : `${what}: `)
    if (answer === undefined) throw new Cancelled()
    if (answer || usual) return answer || `${usual}`
  }
}

/** Gives nothing if the person leaves the question open. */
export async function yesOrNo(prompter: Prompter, what: string): Promise<boolean | undefined> {
  for (;;) {
    const answer = await prompter.ask(`${what} [y]es, [n]o: `)
    if (answer === undefined) return undefined
    if (/^(y(es)?|no?)$/i.test(answer)) return /^y/i.test(answer)
  }
}

/** Shows a list, with every character in sight, and asks about it. An empty one asks nothing. */
export async function consent(
  prompter: Prompter,
  title: string,
  lines: readonly string[],
  what: string,
): Promise<boolean | undefined> {
  if (lines.length === 0) return undefined
  const shown = ['', title, ...lines.map(line => `  ${line}`)]
  prompter.say(shown.map(line => escapeInvisible(line, 'line')).join('\n'))
  return yesOrNo(prompter, what)
}

/** Asks for a key, unseen. */
export async function demandKey(prompter: Prompter): Promise<string> {
  const key = await prompter.askSecret('API key (not shown): ')
  if (key === undefined) throw new Cancelled()
  if (key === '') throw new Error('No key was given.')
  return key
}

/** Shows a numbered list, and gives the value of the line that is chosen by number or by name. */
export async function pick<Value>(
  prompter: Prompter,
  title: string,
  options: readonly (readonly [label: string, value: Value])[],
): Promise<Value> {
  const lines = options.map(([label], index) => `  ${index + 1}. ${oneLine(label, 200)}`)
  prompter.say(['', title, ...lines].join('\n'))
  for (;;) {
    const answer = await demand(prompter, `Choose 1 to ${options.length}`)
    const chosen = options[Number(answer) - 1] ?? options.find(([label]) => label === answer)
    if (chosen) return chosen[1]
    prompter.say('Type the number of one of these choices.')
  }
}
