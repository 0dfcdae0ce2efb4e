import type { Access, DeclaredAccess, ListedAccess } from '../contracts/access.ts'

/** Narrowest first. */
export const accessLevels: readonly Access[] = ['read', 'use', 'admin']

const known = (value: unknown): Access => accessLevels.find(level => level === value) ?? 'admin'

/** The access of one input. Whatever is not a level, such as a misspelt one, counts as `admin`. */
export function accessFor<Input>(
  declared: DeclaredAccess<Input> | undefined,
  input: Input,
): Access {
  return known(typeof declared === 'function' ? declared(input) : declared)
}

/** What can be said of an access without an input. */
export function listedAccess(declared: DeclaredAccess<never> | undefined): ListedAccess {
  return typeof declared === 'function' ? 'varies' : known(declared)
}
