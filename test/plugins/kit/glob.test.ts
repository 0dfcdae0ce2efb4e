import fc from 'fast-check'
import { braceExpand, minimatch } from 'minimatch'
import { expect, test } from 'vitest'
import { expandBraces } from '../../../plugins/kit/braces.ts'
import { compileGlob } from '../../../plugins/kit/glob.ts'

const text = (...units) =>
  fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 3 })
const path = name => fc.array(name, { minLength: 1, maxLength: 4 })

test('a glob matches what minimatch does', () => {
  const name = text('a', 'b', '*', '?', '[ab]', '[!a]', '[a-c]', '[]a]', '[[:digit:]]', '[*]')
  const options = { dot: true, nobrace: true, noext: true }
  let matched = 0
  const paths = fc.array(path(text('a', 'b', '1', ']', '*')), { minLength: 30, maxLength: 30 })
  fc.assert(
    fc.property(path(fc.oneof(name, fc.constant('**'))), paths, (parts, all) => {
      const glob = parts.join('/')
      const found = all.filter(compileGlob(glob))
      matched += found.length
      expect(found).toEqual(all.filter(names => minimatch(names.join('/'), glob, options)))
    }),
    { seed: 17, numRuns: 500 },
  )
  expect(matched).toBeGreaterThan(500)
})

test.each(['a{b,c{d,e}}f', '{a,b}{,c}', '{{a,b}}', '{a', 'a,{b}', '{08..11}', '{a..c}', '{a..1}'])(
  'the braces of %s expand as in minimatch',
  pattern => expect(expandBraces(pattern)).toEqual(braceExpand(pattern)),
)
