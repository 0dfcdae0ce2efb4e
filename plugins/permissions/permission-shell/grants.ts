import type { Grant, ShellPart } from 'taploop/kit'
import { invisible, isSecret } from 'taploop/kit/permissions'
import { fitsPrefix } from './prefixes.ts'

/** Ends the subject of a prefix grant. No command can end so, since it would not parse. */
const anyArguments = ' (with any arguments)'

/** An interpreter with no program looks like leave to run any. */
const bareInterpreter =
  /(^|[ /])((ba|z|da|k|fi)?sh|python[\d.]*|node|deno|bun|ruby|perl|php|pwsh|lua)( -\S*)*$/

/** Whether a person can check a command at a glance. */
export function isShort(command: string): boolean {
  return command.length <= 500 && !command.includes('\n')
}

/** Ends the subject of a grant that is not for the top of the workspace. */
function placeOf({ folder }: ShellPart): string {
  return folder === undefined ? '' : ` (in ${folder}/)`
}

/** Whether a grant lets a command pass. It holds only in the folder in which it was given. */
export function covers({ subject }: Grant, part: ShellPart): boolean {
  const ending = anyArguments + placeOf(part)
  if (subject.endsWith(ending)) return fits(subject.slice(0, -ending.length), part)
  return part.exact && subject === part.text + placeOf(part)
}

/** A prefix covers no argument that leads out of the workspace, or to a secret. */
function fits(prefix: string, { words, paths = [] }: ShellPart): boolean {
  const tame = paths.every(
    ({ path, realPath, place }) => place === 'workspace' && ![path, realPath].some(isSecret),
  )
  return tame && words !== undefined && fitsPrefix(prefix, words)
}

/**
 * What `always` would store: for each command a proposed prefix that holds up, or else the command
 * itself. `undefined` if one of them cannot be granted.
 */
export function grantsFor(
  parts: readonly ShellPart[],
  prefixes: readonly string[] = [],
): Grant[] | undefined {
  const subjects = parts.map(part => {
    const { exact, text } = part
    const place = placeOf(part)
    if (!isShort(place) || invisible.test(place)) return undefined
    const prefix = prefixes.find(each => fits(each, part))
    if (prefix) return prefix + anyArguments + place
    return exact && isShort(text) && !bareInterpreter.test(text) ? text + place : undefined
  })
  if (!subjects.every(subject => subject !== undefined)) return undefined
  return [...new Set(subjects)].map(subject => ({ kind: 'shell', subject, scope: 'project' }))
}
