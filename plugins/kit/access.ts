import type { Access, DeclaredAccess, ListedAccess } from '../contracts/access.ts'

/** Narrowest first. */
export const accessLevels: readonly Access[] = ['read', 'use', 'admin']

const known = (value: unknown): Access => accessLevels.find(level => level === value) ?? 'admin'

/** The access of one input. Whatever is not a level, such as a misspelt one, counts as `admin`. */
export function accessFor<Input, More extends unknown[]>(
  declared: DeclaredAccess<Input, More> | undefined,
  input: Input,
  ...more: More
): Access {
  return known(typeof declared === 'function' ? declared(input, ...more) : declared)
}

/** What can be said of an access without an input. */
export function listedAccess(declared: DeclaredAccess<never, never> | undefined): ListedAccess {
  return typeof declared === 'function' ? 'varies' : known(declared)
}
