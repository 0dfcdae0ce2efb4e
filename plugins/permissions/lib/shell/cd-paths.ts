import type { CdPath, CdTarget, SimpleCommand } from './line.ts'
import { unknownWord } from './words.ts'

/** The folders that the shell may be in after a command, by how the command went. */
export type Exits = { readonly ok: readonly CdPath[]; readonly failed: readonly CdPath[] }

/** The `cd` path to a folder that cannot be known. */
export const lost: CdPath = [unknownWord]

const maxCdPaths = 32
const home: CdTarget = { text: '~', value: '~', home: true }
/** What is left of a `cd` that `cd -` has undone. */
const undone: CdTarget = { text: '-', value: './' }

/** Whether it is the shell's `cd`, or may be. */
export function isCd({ words }: SimpleCommand): boolean {
  return words[0]?.value === 'cd'
}

/** Where a `cd` is if it succeeds. */
export function entered(cd: SimpleCommand): readonly CdPath[] {
  const target = targetOf(cd)
  return cd.cdPaths.map(cdPath => (target.value === '-' ? back(cdPath) : [...cdPath, target]))
}

/** Where the shell may be after a command. A redirect is one more way for it to fail. */
export function exitsOf(command: SimpleCommand, redirected: boolean): Exits {
  const { cdPaths, words, written } = command
  if (/^(pushd|popd|eval)$/.test(words[0]?.value ?? '')) return either(union(cdPaths, [lost]))
  if (!isCd(command)) return either(cdPaths)
  // Behind a wrapper, `cd` may be a program that succeeds and moves nothing.
  if (words !== written) return { ok: union(cdPaths, entered(command)), failed: cdPaths }
  const target = targetOf(command)
  const refused = cdPaths.map(cdPath => [...cdPath, { ...target, failed: true }])
  return { ok: entered(command), failed: redirected || target.value === '-' ? cdPaths : refused }
}

/** Options are not followed, nor variables in front, which may be HOME or CDPATH. */
function targetOf({ assignments, words }: SimpleCommand): CdTarget {
  const [, target = home, ...more] = words
  const plain = assignments.length + more.length === 0 && !/^-./s.test(target.value ?? '')
  return plain ? target : unknownWord
}

/** `cd -` is followed only back over a `cd` of the same line. */
function back(cdPath: CdPath): CdPath {
  const last = cdPath.at(-1)
  const known = last?.value !== undefined && !last.failed && last !== undone
  return known ? [...cdPath.slice(0, -1), undone] : [...cdPath, unknownWord]
}

/** The exits of a command that moves nowhere. */
export function either(cdPaths: readonly CdPath[]): Exits {
  return { ok: cdPaths, failed: cdPaths }
}

/** Whether the shell is still where it started. */
export function staysIn(start: readonly CdPath[], { ok, failed }: Exits): boolean {
  return [...ok, ...failed].every(cdPath => start.includes(cdPath))
}

/** Each `cd` path once. Too many count as `lost`. */
export function union(...lists: readonly (readonly CdPath[])[]): readonly CdPath[] {
  const cdPaths = [...new Set(lists.flat())]
  return cdPaths.length > maxCdPaths ? [lost] : cdPaths
}
