import { models } from 'taploop/plugins'
import { expect, test } from 'vitest'
import { chooseModels } from '../../clients/cli/setup/models.ts'

const mainOf = (saved, env) => chooseModels({ main: saved }, {}, env).main

test("a cloud's model goes through the proxy for its region's address", () => {
  const env = {
    CLAUDE_CODE_USE_BEDROCK: '1',
    AWS_REGION: 'eu-west-1',
    HTTPS_PROXY: 'http://proxy:1',
  }
  expect(mainOf(undefined, env)).toMatchObject({
    provider: 'bedrock',
    proxy: expect.stringContaining('proxy:1'),
  })
  const direct = { ...env, NO_PROXY: 'bedrock-runtime.eu-west-1.amazonaws.com' }
  expect(mainOf(undefined, direct).proxy).toBeUndefined()
})

test('a saved key is not sent to an address from the environment', () => {
  const env = { ANTHROPIC_FOUNDRY_RESOURCE: 'acme' }
  expect(mainOf({ provider: 'foundry' }, env).baseUrl).toBe('https://acme.services.ai.azure.com')
  expect(() => mainOf({ provider: 'foundry', apiKey: 'dummy' }, env)).toThrow('needs a baseUrl')
})

test.each([
  [{ provider: 'bedrock', region: 'example.com/' }, '"main.region" must match'],
  [{ provider: 'bedrock', project: 'acme' }, '"main.project" does not apply to bedrock'],
  [{ provider: 'anthropic', region: 'us' }, '"main.region" does not apply to anthropic'],
])('the settings %j are refused', (settings, words) => {
  expect(() => models({ main: { model: 'any', ...settings } }).check()).toThrow(words)
})
