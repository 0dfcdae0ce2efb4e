import { type ActiveAgent, messageOf, type SessionContext, textOf } from 'taploop'
import { Settings, Tools, Workspace } from 'taploop/kit'
import { currentFolder, lineWithOwnFiles } from 'taploop/kit/permissions'
import { fillText, placeholders, type Values, valuesFor } from './arguments.ts'
import { fillCommand } from './command-line.ts'
import type { PromptFile } from './prompt-file.ts'

const maxCommands = 32
const commands = /^```![ \t]*\n((?:(?!\n```!)[\s\S])*?)\n```[ \t]*$|(?<=^|\s)!`([^`\n]+)`/gm

/** A file's body with its arguments, its variables and the output of its commands, in one pass. */
export async function expand(
  file: PromptFile,
  args: string,
  agent: ActiveAgent,
  context: SessionContext,
): Promise<string> {
  const { body } = file
  const values = valuesFor(file, args)
  const { files = [] } = context.optional(Settings) ?? {}
  const disabledBy = files.find(each => each.values.disableSkillShellExecution)?.path
  let text = ''
  let end = 0
  let count = 0
  for (const { 0: written, 1: fenced, 2: inline = '', index } of body.matchAll(commands)) {
    text += fillText(body.slice(end, index), values)
    if (disabledBy) text += `[Not run: ${disabledBy} sets disableSkillShellExecution.]`
    else if (++count > maxCommands) text += `[Not run: a file may hold ${maxCommands} commands.]`
    else {
      const line = await withOwnFiles(fenced ?? inline, file, agent, context)
      text += await outputOf(line, values, file.name, agent)
    }
    end = index + written.length
  }
  text += fillText(body.slice(end), values)

  const types = (body.match(placeholders) ?? []).map(written => values(written)?.type)
  const used = types.includes('all')
  return args === '' || used ? text : `${text}\n\nARGUMENTS: ${args}`
}

/** A line runs wherever the agent's shell is, and must find the files that came with it. */
async function withOwnFiles(
  line: string,
  { variables: { CLAUDE_SKILL_DIR, CLAUDE_PLUGIN_ROOT, CLAUDE_PROJECT_DIR } }: PromptFile,
  agent: ActiveAgent,
  { use, optional }: SessionContext,
): Promise<string> {
  const workspace = optional(Workspace)
  const cwd = await currentFolder(use(Tools), agent)
  const own = { CLAUDE_SKILL_DIR, CLAUDE_PLUGIN_ROOT, CLAUDE_PROJECT_DIR }
  return workspace && cwd ? lineWithOwnFiles(line, { workspace, cwd, own }) : line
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
