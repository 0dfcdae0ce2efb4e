import { compileGlob, expandBraces } from 'taploop/kit'
import { below, slashed } from 'taploop/kit/permissions'
import { fieldIn } from './fields.ts'
import { broken, type Markdown } from './front-matter.ts'

const maxGlobs = 1000

/** The files that a rule or a skill is for. */
export interface Paths {
  /** As they are written. */
  readonly globs: readonly string[]
  matches(path: string): boolean
}

/** A file's `paths`, read as lines of a `.gitignore` in `folder`, with braces. Absent: any file. */
export function pathsIn(file: Markdown, folder: string): Paths | undefined {
  const field = fieldIn(file, 'paths')
  if (!field) return undefined
  // Without quotes, YAML takes a glob that starts with `*` for an alias.
  const unparsed = (): string => field.raw.replace(/^\[(.*)\]$|^[ \t]*- |(?:^|\s)#.*|["']/gm, '$1')
  const globs = [field.value === undefined ? unparsed() : (field.value ?? [])]
    .flat()
    .flatMap(text => {
      if (typeof text !== 'string') throw broken(field.line, '"paths" must be a list of globs')
      const items = text.match(/(?:\{[^{}]*\}|[^,\n])+/g) ?? []
      return items.map(item => item.replace(/^\s*["']?|["']$/g, '').trim()).filter(Boolean)
    })
  let count = 0
  const tests = globs.flatMap(glob => {
    const expanded = expandBraces(glob.replace(/^!/, ''))
    count += expanded?.length ?? Infinity
    if (!expanded || count > maxGlobs) throw broken(field.line, '"paths" stands for too many globs')
    return expanded.map(each => ({
      includes: !glob.startsWith('!'),
      test: compileGlob(/\/./.test(each) ? each.replace(/^\.\//, '') : `**/${each}`, {
        andBelow: true,
        literalBrackets: true,
      }),
    }))
  })
  if (globs.every(glob => glob === '**')) return undefined
  return {
    globs,
    matches(path) {
      const names = slashed(below(folder, path) ?? '').split('/')
      return names[0] !== '' && tests.findLast(({ test }) => test(names))?.includes === true
    },
  }
}
