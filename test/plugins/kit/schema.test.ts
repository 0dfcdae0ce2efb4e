import { Ajv } from 'ajv'
import { Ajv2020 } from 'ajv/dist/2020.js'
import fc from 'fast-check'
import * as plugins from 'taploop/plugins'
import { expect, test } from 'vitest'
import { Pattern } from '../../../plugins/kit/patterns.ts'
import { plainCheck } from '../../../plugins/kit/plain-schema.ts'
import { start } from '../../support/programs.ts'

const regExp = Object.assign(source => new Pattern(source), { code: '' })
const key = fc.constantFrom('a', 'b', 'toString', '__proto__')
const small = fc.integer({ min: 0, max: 3 })
const scalar = fc.constantFrom(null, true, 0, 1, 2.5, '', 'a', 'ab', '😀', '😀😀')
const type = fc.constantFrom('string', 'number', 'integer', 'boolean', 'null', 'array', 'object')
const few = (item, minLength = 0) => fc.array(item, { minLength, maxLength: 2 })
const objectOf = item => few(fc.tuple(key, item)).map(Object.fromEntries)

const { schema, value } = fc.letrec<{ schema; value }>(tie => {
  const inner = fc.oneof({ maxDepth: 2 }, fc.boolean(), tie('schema'))
  const usual = {
    type: fc.oneof(type, few(type, 1)),
    enum: few(scalar),
    anyOf: few(inner),
    pattern: fc.constantFrom('^a', '^.$', '\\-'),
    items: inner,
    required: few(key),
    properties: objectOf(inner),
    additionalProperties: inner,
    not: inner,
    ...{ minimum: small, maximum: small, exclusiveMinimum: small, minLength: small },
    ...{ maxLength: small, minItems: small, maxItems: small },
  }
  const keyword = fc.oneof(
    ...Object.entries(usual).map(([name, given]) => fc.tuple(fc.constant(name), given)),
    fc.tuple(fc.constantFrom(...Object.keys(usual)), scalar),
  )
  const odd = fc.constantFrom(undefined, Number.NaN, Number.POSITIVE_INFINITY, new Array(1))
  return {
    schema: fc.array(keyword, { maxLength: 3 }).map(Object.fromEntries),
    value: fc.oneof({ maxDepth: 2 }, scalar, odd, few(tie('value')), objectOf(tie('value'))),
  }
})

test.each([Ajv, Ajv2020])('the plain check passes nothing that Ajv refuses (%#)', Draft => {
  const options = { strict: false, meta: false, validateSchema: false, ownProperties: true }
  const ajv = new Draft({ ...options, allErrors: true, code: { regExp } })
  let passed = 0
  const values = fc.array(value, { minLength: 20, maxLength: 20 })
  fc.assert(
    fc.property(schema, values, (rules, candidates) => {
      const fits = plainCheck(rules)
      if (!fits) return
      const validate = ajv.compile(rules)
      const passing = candidates.filter(fits)
      passed += passing.length
      expect(passing.filter(each => !validate(each))).toEqual([])
    }),
    { seed: 1, numRuns: 400 },
  )
  expect(passed).toBeGreaterThan(1000)
})

test('the options of every default plugin are checked without compiling', () => {
  const factories = Object.values<object>(plugins).filter(each => 'pluginName' in Object(each))
  const configurables = factories as plugins.Configurable<object>[]
  expect(configurables.length).toBeGreaterThan(40)
  const compiling = configurables.filter(each => !plainCheck(each.schema))
  expect(compiling.map(each => each.pluginName)).toEqual([])
})

test('a fault in a schema is found although the value never reaches it', () => {
  for (const a of [{ type: 'text' }, { pattern: '(' }, { $ref: '#/none' }, { enum: [] }])
    expect(() => plugins.schemaProblem({ properties: { a } }, {})).toThrow()
})

test('a turn on the default plugins does not load Ajv', async () => {
  const code = `
    import { createRequire } from 'node:module'
    import { call, scriptedTurn } from 'taploop/testing'
    const steps = [call('Read', { file_path: 'a' }), 'Read.']
    const { results } = await scriptedTurn({ files: { a: 'a' }, steps })
    const loaded = Object.keys(createRequire(process.execPath).cache)
    console.log(results[0].status, loaded.some(path => path.includes('ajv')))`
  const { stdout } = await start(process.execPath, ['--input-type=module', '-e', code]).ended
  expect(stdout).toBe('ok false\n')
})
