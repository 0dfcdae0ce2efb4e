import { execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { models } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { beforeAll, describe, expect, test, vi } from 'vitest'
import { setUp } from '../../../clients/cli/first-run/index.ts'
import { azure } from '../../../plugins/models/azure/index.ts'
import { bedrock } from '../../../plugins/models/bedrock/index.ts'
import { vertex } from '../../../plugins/models/vertex/index.ts'
import { tapping, tempFolder, testEngine } from '../../support/fixtures.ts'
import { start } from '../../support/programs.ts'
import { aws, cloudServer, key, token } from './server.ts'

const runtime = resolve('.cache/clouds')
const addOns = ['bedrock', 'vertex', 'azure']
const loader = { options: Object.fromEntries(addOns.map(name => [`model-${name}`, { runtime }])) }

beforeAll(() => {
  const manifests = addOns.map(name => readFileSync(`plugins/models/${name}/package.json`, 'utf8'))
  const dependencies = Object.assign({}, ...manifests.map(text => JSON.parse(text).dependencies))
  mkdirSync(runtime, { recursive: true })
  writeFileSync(join(runtime, 'package.json'), JSON.stringify({ private: true, dependencies }))
  const flags = ['--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline']
  execFileSync('npm', ['install', ...flags], { cwd: runtime })
}, 300_000)

function written(folder, name, text) {
  writeFileSync(join(folder, name), text, { mode: 0o700 })
  return join(folder, name)
}

/** Each SDK is held to one dummy source, so none looks further or asks a metadata address. */
const confined = {
  AWS_EC2_METADATA_DISABLED: 'true',
  METADATA_SERVER_DETECTION: 'none',
  AZURE_TOKEN_CREDENTIALS: 'AzureCliCredential',
}

function withAzureCli(home, scope) {
  const answer = JSON.stringify({ accessToken: token, expires_on: 4_000_000_000 })
  written(home, 'az', `#!/bin/sh\ncase "$*" in *${scope}*) echo '${answer}';; *) exit 1;; esac\n`)
}

const entra = { getToken: async () => ({ token, expiresOnTimestamp: Date.now() + 3_600_000 }) }
const region = 'eu-west-1'

/** `signIn` leaves in `home` what the maker's own tool would, and gives the user's variables. */
const cases = [
  {
    provider: 'bedrock',
    addOn: bedrock,
    settings: {
      model: 'arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-5-6',
      region,
    },
    credentials: async () => aws,
    signIn({ url, baseUrl }, home) {
      const lines = [
        'role_arn=arn:aws:iam::111111111111:role/dummy',
        `web_identity_token_file=${written(home, 'subject', 'dummy-subject')}`,
      ]
      return {
        CLAUDE_CODE_USE_BEDROCK: '1',
        ANTHROPIC_BEDROCK_BASE_URL: baseUrl,
        AWS_REGION: region,
        AWS_PROFILE: 'work',
        // Only the proxy knows this name.
        AWS_ENDPOINT_URL_STS: 'http://sts.invalid',
        HTTP_PROXY: url,
        AWS_SHARED_CREDENTIALS_FILE: written(home, 'aws', ['[work]', ...lines].join('\n')),
      }
    },
  },
  {
    provider: 'vertex',
    addOn: vertex,
    settings: { model: 'claude-haiku-4-5@20251001', region, project: 'acme' },
    credentials: {
      getRequestHeaders: async () => new Headers({ authorization: `Bearer ${token}` }),
    },
    signIn({ url, baseUrl }, home) {
      const account = {
        type: 'external_account',
        audience: 'dummy',
        subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
        token_url: `${url}/token`,
        credential_source: { file: written(home, 'subject', 'dummy-subject') },
      }
      return {
        CLAUDE_CODE_USE_VERTEX: '1',
        ANTHROPIC_VERTEX_BASE_URL: baseUrl,
        CLOUD_ML_REGION: region,
        GOOGLE_CLOUD_PROJECT: 'acme',
        GOOGLE_APPLICATION_CREDENTIALS: written(home, 'google.json', JSON.stringify(account)),
      }
    },
  },
  {
    provider: 'foundry',
    addOn: azure,
    settings: { model: 'claude-sonnet-5-6' },
    credentials: entra,
    signIn({ baseUrl }, home) {
      withAzureCli(home, 'https://ai.azure.com')
      return {
        CLAUDE_CODE_USE_FOUNDRY: '1',
        ANTHROPIC_FOUNDRY_BASE_URL: `${baseUrl}/anthropic/v1/messages`,
      }
    },
  },
  {
    provider: 'azure-openai',
    addOn: azure,
    settings: { model: 'gpt-6.2-sol' },
    credentials: entra,
    flags: ['--provider', 'azure-openai'],
    signIn({ baseUrl }, home) {
      withAzureCli(home, 'https://cognitiveservices.azure.com')
      return { AZURE_OPENAI_ENDPOINT: `${baseUrl}/` }
    },
  },
]

describe.each(cases)(
  '$provider',
  ({ provider, addOn, settings, credentials, signIn, flags = [] }) => {
    async function sessionAt(script, more = {}, options = {}, plugins = []) {
      const server = await cloudServer(provider, script)
      const main = { provider, baseUrl: server.baseUrl, ...settings, ...more }
      const engine = await testEngine([
        models({ main }),
        addOn({ runtime, ...options }),
        ...plugins,
      ])
      return { server, session: await engine.openSession() }
    }

    test("the command makes two requests with a tool's result, on the SDK's own sign-in", async () => {
      const [home, cwd] = [tempFolder(), tempFolder()]
      written(cwd, 'note.txt', 'Grüße from the file')
      written(home, 'settings.json', JSON.stringify({ loader }))
      const server = await cloudServer(provider, [
        call('Read', { file_path: 'note.txt' }),
        'Grüße.',
      ])
      const env = {
        PATH: [home, dirname(process.execPath), '/usr/bin', '/bin'].join(':'),
        HOME: tempFolder(),
        TAPLOOP_HOME: home,
        ANTHROPIC_API_KEY: 'for-another-server',
        ANTHROPIC_CUSTOM_HEADERS: 'x-gateway: for-another-server',
        OPENAI_API_KEY: 'for-another-server',
        OPENAI_ORG_ID: 'for-another-server',
        ...confined,
        ...signIn(server, home),
      }
      const args = [
        resolve('dist/clients/cli/main.js'),
        'run',
        ...flags,
        '--model',
        settings.model,
        'Read it',
      ]
      const { code, stdout, stderr } = await start(process.execPath, args, { cwd, env }).ended

      expect([code, stdout], stderr).toEqual([0, 'Grüße.\n'])
      expect(server.model.refusals).toEqual([])
      expect(server.received).toHaveLength(2)
      expect(server.model.requests[1].body.model).toBe(settings.model)
      expect(server.model.requests[1].raw.toString()).toContain('Grüße from the file')
      expect(JSON.stringify(server.received.map(each => each.headers))).not.toContain('for-another')
    })

    test("a program's own credentials work, with a setting for sampling", async () => {
      const warm = tapping('warm', hooks =>
        hooks.request.tap('warm', all => ({ ...all, temperature: 1 })),
      )
      // GPT takes no temperature while it reasons.
      const plugins = provider === 'azure-openai' ? [] : [warm]
      const { session } = await sessionAt(['Done.'], {}, { credentials }, plugins)
      expect(await session.send('Go')).toMatchObject({ status: 'done', text: 'Done.' })
    })

    test('a key that expires is renewed, and a refused one is not shown', async () => {
      const apiKey = vi.fn(async () => 'stale-0123456789')
      const { session } = await sessionAt(['Done.'], { apiKey })
      const { error } = await session.send('Go')
      expect(error.code).toBe('auth_failed')
      expect(error.message).not.toContain('stale')
      apiKey.mockResolvedValue(key)
      expect(await session.send('Again')).toMatchObject({ status: 'done', text: 'Done.' })
    })

    test("without a key or leave to use the machine's credentials, nothing is sent", async () => {
      const { session, server } = await sessionAt([])
      expect((await session.send('Go')).error.code).toBe('missing_key')
      expect(server.received).toEqual([])
    })

    test('a failed sign-in is told as one', async () => {
      const fail = () => Promise.reject(new Error(`The session ${key} has ended`))
      const failing = Object.assign(fail, { getRequestHeaders: fail, getToken: fail })
      const { session } = await sessionAt([], {}, { credentials: failing })
      expect((await session.send('Go')).error).toMatchObject({
        code: 'missing_key',
        message: expect.stringContaining('The session [hidden] has ended'),
      })
    })

    test('an interrupt ends the request', async () => {
      const { session, server } = await sessionAt([{ type: 'stall', reply: 'Hello' }], {
        apiKey: key,
      })
      const stop = new AbortController()
      for await (const { type } of session.stream('Go', { signal: stop.signal }))
        if (type.includes('delta')) stop.abort()
      await server.model.requests[0].closed
      expect(stop.signal.aborted).toBe(true)
    })

    if (provider === 'bedrock')
      test('an exception inside the stream is told by its kind', async () => {
        const error = { type: 'throttlingException', message: 'Too many tokens' }
        const { session } = await sessionAt([{ type: 'error', error }], { apiKey: key })
        expect((await session.send('Go')).error.code).toBe('rate_limited')
      })
  },
)

test('the first run checks a cloud and saves it', async () => {
  const server = await cloudServer('foundry', ['OK'])
  const home = tempFolder()
  const path = written(home, 'settings.json', JSON.stringify({ loader }))
  const answers = ['4', '3', server.url, '', '2', token]
  const ask = async () => answers.shift()
  const said = []
  expect(
    await setUp(home, {}, { say: text => said.push(text), ask, askSecret: ask }),
    `${said}`,
  ).toBe(true)
  expect(JSON.parse(readFileSync(path, 'utf8')).models.main).toEqual({
    provider: 'foundry',
    model: 'claude-sonnet-5-6',
    baseUrl: server.url,
    apiKey: token,
  })
})
