import { type ActiveAgent, messageOf, textOf } from 'taploop'
import { fillText, placeholders, type Values, valuesFor } from './arguments.ts'
import { fillCommand } from './command-line.ts'
import type { PromptFile } from './prompt-file.ts'

const maxCommands = 32
const commands = /^```![ \t]*\n([\s\S]*?)\n```[ \t]*$|(?<=^|\s)!`([^`\n]+)`/gm

/**
 * A file's body with its arguments, its variables and the output of its commands, in one pass.
 * `disabledBy` is the settings file that turns such commands off.
 */
export async function expand(
  file: PromptFile,
  args: string,
  agent: ActiveAgent,
  disabledBy?: string,
): Promise<string> {
  const { body } = file
  const values = valuesFor(file, args)
  let text = ''
  let end = 0
  let count = 0
  for (const { 0: written, 1: fenced, 2: inline = '', index } of body.matchAll(commands)) {
    text += fillText(body.slice(end, index), values)
    if (disabledBy) text += `[Not run: ${disabledBy} sets disableSkillShellExecution.]`
    else if (++count > maxCommands) text += `[Not run: a file may hold ${maxCommands} commands.]`
    else text += await outputOf(fenced ?? inline, values, file.name, agent)
    end = index + written.length
  }
  text += fillText(body.slice(end), values)

  const types = (body.match(placeholders) ?? []).map(written => values(written)?.type)
  const used = types.includes('all')
  return args === '' || used ? text : `${text}\n\nARGUMENTS: ${args}`
}

/** A command that is refused or fails leaves its reason in the text, and the turn goes on. */
async function outputOf(
  line: string,
  values: Values,
  name: string,
  agent: ActiveAgent,
): Promise<string> {
  try {
    const command = await fillCommand(line, values)
    const result = await agent.run({ name: 'Bash', input: { command } })
    if (result.status !== 'ok') throw new Error(textOf(result))
    return textOf(result).replace(/\n?\[Exit code 0\]$/, '')
  } catch (error) {
    agent.signal.throwIfAborted()
    const problem = `\`${line}\` did not succeed: ${messageOf(error)}`
    const message = `In ${name}, ${problem}`
    agent.emit({ type: 'diagnostic', level: 'warning', code: 'inline_command_failed', message })
    return `[${problem}]`
  }
}
