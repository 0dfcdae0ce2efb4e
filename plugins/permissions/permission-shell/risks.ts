import { isDestructive, launchedCommands, launchedLine, programOf } from 'taploop/kit/permissions'

/** Matches any whole word of a list. */
export function oneOf(list: string): RegExp {
  return new RegExp(`^(${list.trim().split(/\s+/).join('|')})$`)
}

/** Programs that act as another user, or change the shell for the commands after them. */
const overreaching = oneOf(String.raw`\. alias enable hash pkexec runuser shopt source su trap`)

/** What programs commonly call an act that cannot be taken back. */
const final = oneOf(`delete deploy destroy drop dropdb erase kill prune publish purge reboot release
  rimraf rm rmi shutdown terminate uninstall unlink unpublish wipe`)

/**
 * Whether a command destroys, publishes, or hides another command. No word of a model lets such a
 * one pass, neither as a prefix nor in `auto` mode.
 */
export function isGrave(values: readonly string[]): boolean {
  const words = values.map(value => ({ text: value, value }))
  const program = programOf(words[0])
  if (isDestructive(words) || overreaching.test(program)) return true
  if (launchedCommands(words).length > 0 || launchedLine(words, false)) return true
  // Also as part of a name, such as `db:drop`, `delete-bucket` or `--delete`. `--release` is a build.
  const isName = (value: string): boolean => /^[\w:-]+$/.test(value) && value !== '--release'
  const task = program === 'mix' ? (values[1]?.split('.') ?? []) : []
  const names = [program, ...task, ...values.slice(1).filter(isName)]
  return names.some(name => name.split(/[:_-]/).some(piece => final.test(piece)))
}
