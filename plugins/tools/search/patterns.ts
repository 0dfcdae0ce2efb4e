import { isAbsolute, posix } from 'node:path'
import { TaploopError } from 'taploop'
import { compileGlob, expandBraces, maxAlternatives } from 'taploop/kit'
import { slashed } from 'taploop/kit/permissions'

/** The schema of a glob. */
export const globSchema = { type: 'string', maxLength: 1000 }

/** A glob, ready for use. */
export interface Glob {
  /** Tests a relative path. */
  matches(path: string): boolean
  /** The most names that a matching path has, if there is a limit. */
  readonly depth?: number
}

/** A glob with no slash matches a name at any depth. */
export function globOf(glob: string): Glob {
  const negated = glob.startsWith('!')
  const wanted = negated ? glob.slice(1) : glob
  const isList = wanted.includes(',') && !/[{}]/.test(wanted)
  const alternatives = expandBraces(isList ? `{${wanted.replace(/,\s+/g, ',')}}` : wanted)
  if (!alternatives)
    throw new TaploopError(
      'invalid_pattern',
      `A glob may have ${maxAlternatives} alternatives. Simplify it.`,
    )
  const globs = [...new Set([wanted, ...alternatives])].map(one => posix.normalize(anchored(one)))
  const matchers = globs.map(one => compileGlob(one, { literalBrackets: true }))
  const isDeep = negated || globs.some(one => one.includes('**'))
  return {
    matches(path) {
      const names = slashed(path).split('/')
      return matchers.some(matches => matches(names)) !== negated
    },
    depth: isDeep ? undefined : Math.max(...globs.map(one => one.split('/').length)),
  }
}

function anchored(glob: string): string {
  const whole = glob.endsWith('/') ? `${glob}**` : glob
  return whole.includes('/') ? whole.replace(/^\.?\//, '') : `**/${whole}`
}

/**
 * A last name that ripgrep reads as we do: plain characters, single stars and perhaps a
 * list at its end. It may not end in a star or a dot, as ripgrep's types miss names like `notes.`.
 */
const plainName = /^(?!!)(?:[^{\\,]*\/)?((?:[\w.-]|\*(?!\*))*(?:\w|\{\w+(?:,\w+)+\}))$/

/** Spares ripgrep the files that a name such as `*.ts` rules out. Ignore files still win. */
export function narrowingArgs(glob = ''): string[] {
  const name = plainName.exec(glob)?.[1]
  return name ? [`--type-add=named:${name}`, '--type=named'] : []
}

/** Splits the fixed folder off a glob that starts elsewhere, so that the gate judges that folder. */
export function splitFolder(glob: string): { readonly folder: string; readonly glob: string } {
  if (!isAbsolute(glob) && !/^(~|\.\.)\//.test(glob)) return { folder: '.', glob }
  const fixed = glob.slice(0, glob.search(/[*?[{]|$/))
  const folder = fixed.slice(0, fixed.lastIndexOf('/') + 1)
  return { folder, glob: `./${glob.slice(folder.length)}` }
}
