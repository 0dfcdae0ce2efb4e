import fc from 'fast-check'
import { toolPlugin } from 'taploop/plugins'
import { call, resultsOf } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { simpleSchema } from '../../../plugins/models/models/simple-schema.ts'
import { codes, openEnded } from './probes.ts'
import { connected, key, providers } from './setup.ts'

const tool = (name, properties, more) =>
  toolPlugin({
    name,
    description: name,
    readOnly: true,
    inputSchema: { type: 'object', properties, ...more },
    run: () => 'ran',
  })
const toolsIn = ({ tools = [] }) =>
  tools.map(each => {
    const { name, parameters, input_schema } = each.function ?? each
    return { name, schema: parameters ?? input_schema }
  })
const namesIn = body => toolsIn(body).map(({ name }) => name)
const schemaIn = (body, name) => toolsIn(body).find(each => each.name === name).schema
const warnings = events => events.filter(({ type }) => type === 'diagnostic')

/** Refuses the first tool whose schema holds `part`. */
const refusing =
  (part, words) =>
  ({ body }) => {
    const index = toolsIn(body).findIndex(({ schema }) => JSON.stringify(schema).includes(part))
    return index >= 0 && words(namesIn(body)[index], index)
  }

const refusals = {
  OpenAI: name => `Invalid schema for function '${name}': 'image' is not of type 'object'`,
  Anthropic: (_, at) => `tools.${at}.custom.input_schema: JSON schema is invalid. ${key}`,
  Gemini: (_, at) =>
    `Invalid JSON payload received. Unknown name "const" at 'tools[0].function_declarations[${at}].parameters.properties[1].value': Cannot find field.`,
  'llama.cpp': () => "JSON schema conversion failed:\nPattern must start with '^' and end with '$'",
  "llama.cpp's grammar": () => 'Failed to initialize samplers: failed to parse grammar',
  'a gateway that adds a tool': (_, at) => `tools.${at + 1}.input_schema: JSON schema is invalid.`,
}

test.each(['openai', 'openai-compatible'])('%s: an array gets items', async provider => {
  const properties = {
    default: { type: ['array', 'null'], default: { type: 'array' } },
    rows: { type: 'array', items: { type: 'array' } },
  }
  const { session, sent } = await connected(provider, ['Done.'], {
    plugins: [tool('List', properties)],
  })
  await session.send('Go')
  expect(schemaIn(sent(), 'List').properties).toEqual({
    default: { ...properties.default, items: {} },
    rows: { type: 'array', items: { type: 'array', items: {} } },
  })
})

describe.each(Object.entries(refusals))('in the words of %s', (_, words) => {
  test('a schema is made simpler, and calls are still checked against the whole', async () => {
    const script = [call('Find', { id: 'x' }), call('Find', { id: '1' }), 'Done.', 'Again.']
    const { session, engine, server, events, sent } = await connected('openai-compatible', script, {
      server: { refuse: refusing('"pattern"', words) },
      plugins: [tool('Find', { id: { type: 'string', pattern: '\\d+' } })],
    })
    expect((await session.send('Go')).status).toBe('done')
    expect(resultsOf(session).map(({ status }) => status)).toEqual(['error', 'ok'])
    expect(schemaIn(sent(), 'Find').properties.id.description).toContain('pattern')
    expect(codes(events)).toEqual(['schema_simplified'])
    const [first, second] = server.requests.slice(-3).map(openEnded)
    expect(second.startsWith(first)).toBe(true)
    await (await engine.openSession()).send('Go')
    expect(server.refusals).toHaveLength(1)
  })

  test.each(providers)('%s: only what cannot be repaired is set aside', async provider => {
    const plugins = ['A', 'Bad', 'C', 'Fine', 'Worse', 'Z'].map(name =>
      tool(name, { [/Bad|Worse/.test(name) ? 'poison' : 'a']: { type: 'string', minLength: 1 } }),
    )
    const { session, server, events, sent } = await connected(provider, () => 'Done.', {
      server: { refuse: refusing('poison', words) },
      plugins,
    })
    expect((await session.send('Go')).status).toBe('done')
    expect(namesIn(sent())).toEqual(['A', 'C', 'Echo', 'Fine', 'Z'])
    const { message } = warnings(events).find(({ code }) => code === 'tool_set_aside')
    expect(message).toContain('Bad, Worse.')
    expect(JSON.stringify(events)).not.toContain(key)
    const before = server.requests.length
    await session.send('More')
    expect(server.requests).toHaveLength(before + 1)
  })
})

test('a refusal under HTTP 500 is repaired too', async () => {
  const message = 'JSON schema conversion failed:\nUnrecognized schema: {"not":{}}'
  const script = [{ type: 'http', status: 500, body: { error: { code: 500, message } } }, 'Done.']
  const { session, sent } = await connected('openai-compatible', script, {
    plugins: [tool('Odd', { a: { not: {} } })],
  })
  expect((await session.send('Go')).status).toBe('done')
  expect(JSON.stringify(schemaIn(sent(), 'Odd'))).not.toContain('not')
})

test('a server that refuses every tool fails the turn, and nothing is remembered', async () => {
  let broken = true
  const { session, sent } = await connected('openai-compatible', () => 'Done.', {
    server: { refuse: ({ body }) => broken && body.tools && 'failed to parse grammar' },
    plugins: [tool('Find', { id: { type: 'string', minLength: 1 } })],
  })
  expect((await session.send('Go')).error.code).toBe('bad_request')
  broken = false
  await session.send('Go')
  expect(schemaIn(sent(), 'Find').properties.id).toEqual({ type: 'string', minLength: 1 })
})

test('a simpler schema keeps the shape and says the rest in words', () => {
  const node = {
    type: 'object',
    properties: { next: { $ref: '#/$defs/node' } },
    required: ['gone'],
  }
  const properties = {
    tree: { $ref: '#/$defs/node' },
    mode: { anyOf: [{ const: 'a' }, { type: 'null' }], description: 'How.' },
    level: { type: ['integer', 'null'], enum: [1, 2] },
    pair: { type: 'array', items: [{ type: 'string' }, { type: 'number' }] },
  }
  expect(simpleSchema({ properties, required: ['mode'], $defs: { node } })).toEqual({
    type: 'object',
    required: ['mode'],
    properties: {
      tree: { type: 'object', properties: { next: { anyOf: expect.any(Array) } } },
      mode: { type: 'string', enum: ['a'], description: 'How.' },
      level: { type: 'integer', description: '(enum: [1,2])' },
      pair: { type: 'array', items: { anyOf: [{ type: 'string' }, { type: 'number' }] } },
    },
  })
})

test('any schema becomes a simple one, of bounded size', () => {
  const keywords = 'type properties items anyOf oneOf allOf $ref enum const required'.split(' ')
  const values = [fc.constantFrom('array', 'object', 'string', '#', '#/properties', '#/%', true, 1)]
  const schemas = fc.object({ key: fc.constantFrom(...keywords), values, maxDepth: 5 })
  const check = schema => {
    if (schema.anyOf) return schema.anyOf.forEach(check)
    expect(schema.type).toEqual(expect.any(String))
    if (schema.type === 'array') check(schema.items)
    Object.values(schema.properties ?? {}).forEach(check)
  }
  fc.assert(
    fc.property(schemas, schema => check(simpleSchema({ properties: { a: schema } }))),
    { seed: 1 },
  )
  let nested = {}
  for (let depth = 0; depth < 40; depth++) nested = { items: nested, anyOf: [{}, {}, {}] }
  expect(JSON.stringify(simpleSchema({ properties: { nested } })).length).toBeLessThan(100_000)
})
