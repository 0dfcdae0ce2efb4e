import type { Move, SimpleCommand, Trail } from './line.ts'
import { unknownWord } from './words.ts'

/** The folders that the shell may be in after a command, by how the command went. */
export type Exits = { readonly ok: readonly Trail[]; readonly failed: readonly Trail[] }

/** The trail to a folder that cannot be known. */
export const lost: Trail = [unknownWord]

const maxTrails = 32
const home: Move = { text: '~', value: '~', home: true }
/** What is left of a `cd` that `cd -` has undone. */
const undone: Move = { text: '-', value: './' }

/** Whether it is the shell's `cd`, or may be. */
export function isCd({ words }: SimpleCommand): boolean {
  return words[0]?.value === 'cd'
}

/** Where a `cd` is if it succeeds. */
export function entered(cd: SimpleCommand): readonly Trail[] {
  const target = targetOf(cd)
  return cd.trails.map(trail => (target.value === '-' ? back(trail) : [...trail, target]))
}

/** Where the shell may be after a command. A redirect is one more way for it to fail. */
export function exitsOf(command: SimpleCommand, redirected: boolean): Exits {
  const { trails, words, written } = command
  if (/^(pushd|popd|eval)$/.test(words[0]?.value ?? '')) return either(union(trails, [lost]))
  if (!isCd(command)) return either(trails)
  // Behind a wrapper, `cd` may be a program that succeeds and moves nothing.
  if (words !== written) return { ok: union(trails, entered(command)), failed: trails }
  const target = targetOf(command)
  const refused = trails.map(trail => [...trail, { ...target, failed: true }])
  return { ok: entered(command), failed: redirected || target.value === '-' ? trails : refused }
}

/** Options are not followed, nor variables in front, which may be HOME or CDPATH. */
function targetOf({ assignments, words }: SimpleCommand): Move {
  const [, target = home, ...more] = words
  const plain = assignments.length + more.length === 0 && !/^-./s.test(target.value ?? '')
  return plain ? target : unknownWord
}

/** `cd -` is followed only back over a `cd` of the same line. */
function back(trail: Trail): Trail {
  const last = trail.at(-1)
  const known = last?.value !== undefined && !last.failed && last !== undone
  return known ? [...trail.slice(0, -1), undone] : [...trail, unknownWord]
}

/** The exits of a command that moves nowhere. */
export function either(trails: readonly Trail[]): Exits {
  return { ok: trails, failed: trails }
}

/** Each trail once. Too many count as `lost`. */
export function union(...lists: readonly (readonly Trail[])[]): readonly Trail[] {
  const trails = [...new Set(lists.flat())]
  return trails.length > maxTrails ? [lost] : trails
}
