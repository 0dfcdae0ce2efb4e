import { isAbsolute, join, parse, resolve } from 'node:path'
import { compileGlob, type GlobMatcher, withCpuLimit } from 'taploop/kit'
import { folded, native, slashed } from 'taploop/kit/permissions'
import type { Located, Places } from '../places.ts'
import { plainPath } from './lookalikes.ts'
import type { Rule } from './parse.ts'
import { readingsOf } from './readings.ts'

/** The work is the patterns' length times the path's. Past this, it is done under a time limit. */
const maxQuickSteps = 2_000_000
const timeLimitMs = 100
/** Past this, it is not tried. */
const maxSteps = 100_000_000

/** A gitignore pattern below a folder. No folder: outside the workspace. No pattern: all of it. */
interface Reach {
  readonly folder?: string
  readonly pattern?: string
}

/** A path rule, with all that it reaches through the links as they were when it was placed. */
export interface Placed {
  readonly rule: Rule
  readonly reaches: readonly Reach[]
}

type RealPath = (path: string) => Promise<string>

/** Finds the rule that covers a path. */
export type PathMatcher = (located: Located) => Rule | undefined

/** Whether `/x` was probably meant as a path from the root of the disk. */
export function looksAbsolute({ specifier = '', anchor }: Rule, places: Places): boolean {
  if (/^\/(etc|home|Users|root|proc)\//.test(specifier)) return true
  return [anchor, places.folder].some(
    folder => folder.length > 1 && specifier.startsWith(`${slashed(folder)}/`),
  )
}

/** Where each path that some rules name was found to lead. */
export type Links = Map<string, string>

const targetOf = (path: string, places: Places): Promise<string> =>
  places.realPath(path).catch(() => path)

/** Whether each of these paths still leads where it did. */
export async function areUnmoved(links: Links, places: Places): Promise<boolean> {
  for (const [path, target] of links) if ((await targetOf(path, places)) !== target) return false
  return true
}

/** Follows the links in path rules as they are now, each once, and notes them in `links`. */
export async function place(
  rules: readonly Rule[],
  places: Places,
  links: Links,
): Promise<Placed[]> {
  const real: RealPath = async path => {
    const target = links.get(path) ?? (await targetOf(path, places))
    links.set(path, target)
    return target
  }
  const placed: Placed[] = []
  for (const rule of rules)
    for (const specifier of readingsOf(rule))
      placed.push({ rule, reaches: await reachesOf({ ...rule, specifier }, places, real) })
  return placed
}

/**
 * Matches path rules of one outcome. Allowing is narrow: the exact spelling, and both the link and
 * its target. Refusing is wide: any spelling that looks the same, and either one.
 */
export function pathMatcher(placed: readonly Placed[], places: Places): PathMatcher {
  if (placed.length === 0) return () => undefined
  const wide = placed[0]?.rule.outcome !== 'allow'
  const finders = wide
    ? [
        finder(placed, places, path => plainPath(slashed(folded(path))), plainPattern),
        // What `?` and a set match can change with the spelling, as for `[!a-z]`.
        finder(placed.filter(countsCharacters), places, slashed, pattern => pattern),
      ]
    : [finder(placed, places, slashed, pattern => pattern)]

  const match = (given: string, isFolder = false): Rule | undefined => {
    // A rule covers a folder if it covers whatever is in it, as `secrets/**` does.
    const path = isFolder ? join(given, '\u{10ffff}') : given
    return finders.reduce<Rule | undefined>((found, find) => found ?? find(path), undefined)
  }

  const matcher: PathMatcher = ({ path, realPath, isFolder }) => {
    const byTarget = match(realPath, isFolder)
    if (path === realPath) return byTarget
    return wide ? (byTarget ?? match(path, isFolder)) : byTarget && match(path, isFolder)
  }
  return timeLimited(matcher, placed)
}

/** A path that takes too long is refused in the name of the longest rule, and is never allowed. */
function timeLimited(matcher: PathMatcher, placed: readonly Placed[]): PathMatcher {
  const sizes = new Map<Rule, number>()
  for (const { rule, reaches } of placed)
    for (const { pattern = '' } of reaches) sizes.set(rule, (sizes.get(rule) ?? 0) + pattern.length)
  const total = [...sizes.values()].reduce((sum, size) => sum + size, 0)
  const longest = [...sizes].sort(([, one], [, other]) => other - one)[0]?.[0]
  // A search asks about many paths, and must not wait for each.
  let wasLate = false
  const late = (): Rule | undefined => {
    wasLate = true
    return longest?.outcome === 'allow' ? undefined : longest
  }
  return located => {
    const steps = total * Math.max(located.path.length, located.realPath.length)
    if (steps <= maxQuickSteps) return matcher(located)
    return wasLate || steps > maxSteps
      ? late()
      : withCpuLimit(timeLimitMs, () => matcher(located), late)
  }
}

/** Paths are matched in lower case, so a set of capitals has to take small letters too. */
function plainPattern(pattern: string): string {
  return plainPath(pattern).replaceAll('[:upper:]', '[:alpha:]')
}

function countsCharacters({ reaches }: Placed): boolean {
  return reaches.some(({ pattern = '' }) => /[?[]/.test(pattern))
}

/** Finds the rule that covers a path, with paths and patterns spelled in one way. */
function finder(
  placed: readonly Placed[],
  places: Places,
  spellPath: (path: string) => string,
  spellPattern: (pattern: string) => string,
): (path: string) => Rule | undefined {
  const namesOf = (path: string): string[] => spellPath(path).split('/').filter(Boolean)
  const top = namesOf(places.folder)
  const targets = placed.flatMap(({ rule, reaches }) =>
    reaches.map(({ folder, pattern }) => ({
      rule,
      base: folder === undefined ? undefined : namesOf(folder),
      matches: pattern === undefined ? undefined : gitignoreMatcher(spellPattern(pattern), rule),
    })),
  )
  return path => {
    const names = namesOf(path)
    const isIn = (base: readonly string[]): boolean => base.every((name, at) => name === names[at])
    // The folders above the workspace are not part of what is in it.
    const isOutside = !isIn(top)
    return targets.find(
      ({ base, matches }) =>
        (base ? isIn(base) : isOutside) && (!matches || matches(names.slice(base?.length))),
    )?.rule
  }
}

/** A pattern that starts with no `/` matches at any depth, and one that ends in it only folders. */
function gitignoreMatcher(pattern: string, { outcome }: Rule): GlobMatcher {
  const wide = outcome !== 'allow'
  // A last `**/` stands for folders, and so allows no file beside them.
  const inside = !wide && /(^|\/)\*\*\/$/.test(pattern) ? '*/*' : '*'
  const glob = `${pattern.startsWith('/') ? '' : '**/'}${pattern}${pattern.endsWith('/') ? inside : ''}`
  return compileGlob(glob, { andBelow: true, literalBrackets: wide })
}

async function reachesOf(rule: Rule, places: Places, real: RealPath): Promise<Reach[]> {
  const { specifier = '', outcome } = rule
  const wide = outcome !== 'allow'

  const splitAt = async (special: RegExp, anchor: string, pattern: string): Promise<Reach[]> => {
    const names = pattern.split('/').filter(name => name !== '')
    const wild = names.findIndex(name => special.test(name))
    const fixed = wild < 0 ? names : names.slice(0, wild)
    const slash = pattern.endsWith('/') ? '/' : ''
    const rest = wild < 0 ? undefined : `/${names.slice(wild).join('/')}${slash}`
    const folder = resolve(anchor, ...fixed)
    // A link inside the anchor must not carry an allow rule to somewhere else.
    const target = wide ? await real(folder) : resolve(await real(anchor), ...fixed)
    return [...new Set([folder, target])].map(each => ({ folder: each, pattern: rest }))
  }
  const under = async (anchor: string, pattern: string): Promise<Reach[]> => {
    const reaches = await splitAt(/[*?[\\]/, anchor, pattern)
    if (!wide || !/[[\\]/.test(pattern)) return reaches
    // Brackets and backslashes may be part of a name, and that name a link.
    return [...reaches, ...(await splitAt(/[*?]/, anchor, pattern))]
  }
  const fromDiskRoot = (pattern: string): Promise<Reach[]> => {
    // The first folder may be a link of the system's own, as /tmp is on macOS.
    const [, first = '', rest = ''] = /^((?:[^/]*\/[^/*?[\\]+(?=\/|$))?)(.*)$/s.exec(pattern) ?? []
    return under(resolve(places.folder, first || parse(pattern).root), first ? rest : pattern)
  }

  if (specifier.startsWith('//')) return fromDiskRoot(native(specifier.slice(1)))
  if (specifier.startsWith('/')) {
    const asAbsolute = wide && looksAbsolute(rule, places) ? await fromDiskRoot(specifier) : []
    return [...(await under(rule.anchor, specifier)), ...asAbsolute]
  }
  if (isAbsolute(specifier)) return fromDiskRoot(specifier)
  if (/^~(\/|$)/.test(specifier)) {
    const { userHome } = places
    if (userHome) return under(userHome, specifier.slice(1))
    return wide ? reachesOf({ ...rule, specifier: `**${specifier.slice(1)}` }, places, real) : []
  }

  const floats = specifier.startsWith('**/') || !/\/.|^\.\.?\/?$/.test(specifier)
  if (!floats) return under(places.folder, specifier)
  const here = { folder: places.folder, pattern: specifier }
  if (!wide) return [here]
  // A plain name may be a link at the top of the workspace, whose target is then refused too.
  const linked = /[*?]/.test(specifier) ? [] : await under(places.folder, specifier)
  return [here, { pattern: specifier }, ...linked]
}
