import { expect, test } from 'vitest'
import { chooseModels } from '../../clients/cli/setup/models.ts'

const chosen = (env, main) => chooseModels({ main }, {}, env).main
const gateway = {
  ANTHROPIC_BASE_URL: 'https://gateway.test',
  ANTHROPIC_CUSTOM_HEADERS: 'X-Team: a:b\r\n\nX-Api-Key: secret\n',
  ANTHROPIC_WORKSPACE_ID: 'wrkspc_1',
}
const plain = { 'anthropic-workspace-id': 'wrkspc_1', 'x-team': 'a:b' }

test("Anthropic's token is a key, and goes before ANTHROPIC_API_KEY", () => {
  const env = { ANTHROPIC_AUTH_TOKEN: 'token', ANTHROPIC_API_KEY: '' }
  expect(chosen(env)).toMatchObject({ provider: 'anthropic', apiKey: 'token' })
  expect(chosen({ ...env, ANTHROPIC_API_KEY: 'key' }).apiKey).toBe('token')
  expect(chosen({ ...env, OPENAI_API_KEY: 'key' })).toMatchObject({
    provider: 'openai',
    apiKey: 'key',
  })
})

test('the headers in the variables go only to the server that they are for', () => {
  expect(chosen(gateway).headers).toEqual({ ...plain, 'x-api-key': 'secret' })
  const saved = { provider: 'anthropic', apiKey: 'saved' }
  expect(chosen(gateway, saved).headers).toBeUndefined()
  expect(chosen(gateway, { provider: 'ollama', model: 'm' }).headers).toBeUndefined()
  const same = { ...saved, baseUrl: 'https://gateway.test/', headers: { 'X-Team': 'own' } }
  expect(chosen(gateway, same).headers).toEqual({ ...plain, 'x-team': 'own' })
})

test('a line that is no header is named, and not quoted', () => {
  const env = { ...gateway, ANTHROPIC_CUSTOM_HEADERS: 'A: b\nsecret' }
  expect(() => chosen(env)).toThrow(/^Line 2 of ANTHROPIC_CUSTOM_HEADERS(?!.*secret)/)
})

test("OpenAI's own address in OPENAI_BASE_URL means the Responses API", () => {
  expect(chosen({ OPENAI_BASE_URL: 'https://eu.api.openai.com/v1' }).provider).toBe('openai')
})
