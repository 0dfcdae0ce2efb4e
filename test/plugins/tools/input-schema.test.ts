import { defaultPlugins, toolPlugin, tools } from 'taploop/plugins'
import { scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { plainCheck } from '../../../plugins/kit/plain-schema.ts'
import { tempFolder, testSession } from '../../support/fixtures.ts'
import { project } from './harness.ts'

const probe = schema =>
  toolPlugin({
    name: 'Probe',
    description: 'Probes.',
    readOnly: true,
    inputSchema: Object.hasOwn(schema, 'type') ? schema : { type: 'object', ...schema },
    run: () => 'ran',
  })

class Builder {
  type = 'object'
}

test.each([
  [{ properties: { id: { type: 'text' } } }, /type must be JSONType/],
  [{ properties: { id: 'string' } }, /schema.properties.id must be JSON Schema/],
  [{ properties: { ids: { type: 'array', items: 'string' } } }, /ids.items must be JSON Schema/],
  [{ properties: { id: { pattern: '(' } } }, /Invalid regular expression/],
  [{ properties: { id: { $ref: '#/none' } } }, /can't resolve/],
  [{ properties: ['id'] }, /properties/],
  [{ required: 'id' }, /required/],
  [{ $async: true }, /\$async/],
  [{ $ref: '#' }, /call stack/],
  [new Builder(), /schema must be JSON Schema/],
])('a tool with the schema %j is refused when it is registered', async (schema, cause) => {
  const opening = testSession([scriptedModel(), tools(), probe(schema)])
  await expect(opening).rejects.toThrow(/"Probe" has an inputSchema that cannot be used/)
  await expect(opening).rejects.toThrow(cause)
})

test('the schemas of the built-in tools are checked without compiling', async () => {
  const model = scriptedModel('Done.')
  const session = await testSession([...defaultPlugins({ home: tempFolder() }), model], {
    cwd: tempFolder(),
    interactive: true,
  })
  await session.send('Go')
  const offered = model.requests[0].tools
  expect(offered.length).toBeGreaterThan(10)
  expect(offered.filter(tool => !plainCheck(tool.inputSchema))).toEqual([])
})

const sentence = `${'many words '.repeat(20)}, and a comma`

test.each([
  [
    { properties: { text: { pattern: '^([a-z]+ ?)+$' } } },
    { text: sentence },
    /must match pattern/,
  ],
  [
    { patternProperties: { '^([a-z]+ ?)+$': true }, additionalProperties: false },
    { [sentence]: 1 },
    /is unknown/,
  ],
  [{ properties: { text: { pattern: '^(?!-)([a-z]+ ?)+$' } } }, { text: sentence }, /took over/],
  [{ properties: { text: { pattern: '^(?!-)([a-z]+ ?)+$' } } }, { text: '-a' }, /must match/],
])('a pattern that backtracks holds nothing up (%#)', async (schema, input, problem) => {
  const { run } = await project({}, { plugins: [probe(schema)] })
  expect((await run('Probe', input)).text).toMatch(problem)
  expect((await run('Probe', { text: 'two words' })).text).toBe('ran')
})

test('references that multiply the work are stopped, and the tool stays usable', async () => {
  const step = at => ({ allOf: Array(2).fill({ $ref: `#/$defs/${at + 1}` }) })
  const $defs = { ...Array.from({ length: 60 }, (_, at) => step(at)), 60: { type: 'string' } }
  const schema = { properties: { text: { $ref: '#/$defs/0' } }, $defs }
  const { run } = await project({}, { plugins: [probe(schema)] })
  expect((await run('Probe', { text: 'a' })).text).toMatch(/took over 1000 ms/)
  expect((await run('Probe', {})).text).toBe('ran')
})
