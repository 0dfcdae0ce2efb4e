import type { Grant, LayerContext, ShellPart } from 'taploop/kit'
import { below, decidesWhatRuns, invisible, isSecret, slashed } from 'taploop/kit/permissions'
import { builderOf, commonPrefixes, isCommonJob, onlyBuilds, takesGoals } from './jobs.ts'
import { fitsPrefix, spellingsOf, subcommandPrefixes } from './prefixes.ts'

type Terms = Pick<LayerContext, 'mode' | 'root'>

/** Ends the subject of a prefix grant. No command can end so, since it would not parse. */
const anyArguments = ' (with any arguments)'
/** The same, for a command that may also be fed by a pipe, a file or a here-document. */
const anyInput = ' (with any arguments and input)'
/** Ends the subject of a grant for all of a tool's jobs of that kind. */
const anyBuild = ' (to build, test and check)'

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

/** Folders that hold the code of others. */
const foreign = /(^|\/)(node_modules|vendor|third[_-]party|site-packages|\.[^/]*)(\/|$)/i

/**
 * Whether a common job's grant for the top of the project also holds in a command's folder. In
 * `sandboxed` a grant is leave to run outside, and a confined command may have made that folder.
 */
function reaches({ folder = '' }: ShellPart, terms: Terms): boolean {
  return terms.mode !== 'sandboxed' && !foreign.test(folder)
}

/** The subject of the grant for this prefix, for a command's folder or for all. */
function prefixSubject(
  prefix: string,
  part: ShellPart,
  terms: Terms,
  ending = part.wordsWithInput ? anyInput : anyArguments,
): string {
  return prefix + ending + (isCommonJob(prefix) && reaches(part, terms) ? '' : placeOf(part))
}

/** The subject of the grant for all that a command's tool builds, if the command is one of those. */
function buildSubject(part: ShellPart, terms: Terms): string | undefined {
  const { words = [] } = part
  if (!isTame(part, terms) || !onlyBuilds(words, prefix => fitsPrefix(prefix, words)))
    return undefined
  const tool = builderOf(words)
  return tool + anyBuild + (!tool.includes('/') && reaches(part, terms) ? '' : placeOf(part))
}

/** Whether a grant lets a command pass. */
export function covers({ subject }: Grant, part: ShellPart, terms: Terms): boolean {
  if (subject.includes(anyBuild) && subject === buildSubject(part, terms)) return true
  const place = placeOf(part)
  const ending = part.wordsWithInput || subject.includes(anyInput) ? anyInput : anyArguments
  const prefix = subject.slice(0, subject.lastIndexOf(ending))
  const subjects = [prefix + ending + place, prefixSubject(prefix, part, terms, ending)]
  if (subjects.includes(subject)) return spellingsOf(prefix).some(each => fits(each, part, terms))
  return part.exact && subject === part.text + place
}

/** No argument leads out of the workspace, to a secret or to a protected path. */
function isTame({ paths = [] }: ShellPart, { root = '' }: Terms): boolean {
  const isGuarded = (path: string): boolean =>
    isSecret(path) ||
    slashed(below(root, path) ?? '')
      .split('/')
      .some(decidesWhatRuns)
  return paths.every(
    ({ path, realPath, place }) => place === 'workspace' && ![path, realPath].some(isGuarded),
  )
}

/** A command's words, and the variables that a prefix must spell out in front of them. */
function spelled(part: ShellPart): { variables: string; words: readonly string[] } {
  const { wordsWithInput, words = wordsWithInput, wordsWithVariables: all = [] } = part
  if (words) return { variables: '', words }
  const at = all.findIndex(word => !/^\w+=[\w./:,-]*$/.test(word))
  return { variables: `${all.slice(0, at).join(' ')} `, words: at > 0 ? all.slice(at) : [] }
}

function fits(prefix: string, part: ShellPart, terms: Terms): boolean {
  const { variables, words } = spelled(part)
  const named = prefix.startsWith(variables) && fitsPrefix(prefix.slice(variables.length), words)
  return named && isTame(part, terms)
}

/** What is worth granting for a command, going by the `granted` subjects and by no model. */
function knownSubject(
  part: ShellPart,
  granted: readonly string[],
  terms: Terms,
): string | undefined {
  if (terms.mode === 'sandboxed') return undefined
  const { variables, words } = spelled(part)
  const isSameTool = (subject: string): boolean => {
    const earlier = subject.replace(/ \(.*/s, '').split(' ')
    return builderOf(earlier) === builderOf(words) && onlyBuilds(earlier, () => true)
  }
  // Goals with options make no prefix, and are seldom spelled the same way twice.
  const hasNoPrefix = takesGoals(words[0] ?? '') && words.length > 2
  // While planning, the person allows one job at a time, since some of these write.
  const whole =
    terms.mode !== 'plan' && (hasNoPrefix || granted.some(isSameTool)) && buildSubject(part, terms)
  // To a program that is not known, such as a database's client, its input may be the commands.
  const others = part.wordsWithInput ? [] : subcommandPrefixes(words, granted)
  const prefix = [...commonPrefixes(words), ...others]
    .map(each => variables + each)
    .find(each => fits(each, part, terms))
  return whole || (prefix && prefixSubject(prefix, part, terms))
}

/**
 * What `always` would store: for each command a known or proposed prefix that holds up, or else the
 * command itself. `undefined` if one of them cannot be granted.
 */
export function grantsFor(
  parts: readonly ShellPart[],
  held: readonly Grant[],
  terms: Terms,
  proposed: readonly string[] = [],
): Grant[] | undefined {
  const granted = held.flatMap(({ kind, subject }) => (kind === 'shell' ? subject : []))
  const subjects = parts.map(part => {
    const { exact, text, words } = part
    const place = placeOf(part)
    if (!isShort(place) || invisible.test(place)) return undefined
    const prefix = words && proposed.find(each => fits(each, part, terms))
    const wide =
      knownSubject(part, granted, terms) ?? (prefix && prefixSubject(prefix, part, terms))
    if (wide) return wide
    return exact && isShort(text) && !bareInterpreter.test(text) ? text + place : undefined
  })
  if (!subjects.every(subject => subject !== undefined)) return undefined
  return [...new Set(subjects)].map(subject => ({ kind: 'shell', subject, scope: 'project' }))
}
