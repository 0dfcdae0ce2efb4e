import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { download, hubFile } from '../../clients/common/setup/local-download.ts'
import { install, runtimeOf } from '../../clients/common/setup/local-install.ts'
import { tempFolder } from '../support/fixtures.ts'
import { cleanEnvironment, taploop } from '../support/programs.ts'

const weights = randomBytes(300_000)
const sha256 = createHash('sha256').update(weights).digest('hex')
const id = 'hf:acme/tiny-GGUF/tiny.gguf'

async function listen(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1')
  onTestFinished(() => server.close().closeAllConnections())
  await once(server, 'listening')
  return `http://127.0.0.1:${server.address().port}`
}

const whole = (response, from) => response.writeHead(from ? 206 : 200).end(weights.subarray(from))
const stall = response => response.write(weights.subarray(0, 100_000))

/** A hub that redirects to a store, which gives these answers and then the whole file. */
async function hub(...answers) {
  const [asked, logins] = [[], []]
  const location = await listen(({ headers }, response) => {
    asked.push(headers)
    const answer = answers.shift() ?? whole
    answer(response, Number(headers.range?.match(/\d+/) ?? 0))
  })
  const HF_ENDPOINT = await listen(({ url, headers }, response) => {
    logins.push(headers.authorization)
    if (url !== '/acme/tiny-GGUF/resolve/main/tiny.gguf') return response.writeHead(404).end()
    const linked = { 'x-linked-etag': `"${sha256}"`, 'x-linked-size': weights.length }
    response.writeHead(302, { location, ...linked }).end()
  })
  const env = { HF_ENDPOINT, HF_TOKEN: 'dummy-token' }
  const file = hubFile(id, tempFolder(), env)
  return { file, env, asked, logins, left: () => readdirSync(dirname(file.path)) }
}

const watching = more => ({
  signal: new AbortController().signal,
  onProgress() {},
  announce() {},
  ...more,
})
const partialOf = (file, hash = sha256) => `${file.path}.${hash.slice(0, 16)}.partial`

async function interrupted(file) {
  const stop = new AbortController()
  const onProgress = ({ bytes }) => bytes >= 100_000 && stop.abort(new Error('Stopped.'))
  await expect(download(file, watching({ signal: stop.signal, onProgress }))).rejects.toThrow(
    'Stopped.',
  )
}

test('two downloads at once fetch a file once, and only the hub sees the token', async () => {
  const { file, asked, logins, left } = await hub()
  const told = []
  const watch = watching({ announce: text => told.push(text), onProgress: p => told.push(p) })
  await Promise.all([download(file, watch), download(file, watch)])
  expect(readFileSync(file.path).equals(weights)).toBe(true)
  expect(left()).toEqual(['tiny.gguf'])
  expect(told).toContainEqual(expect.stringContaining(`Downloading ${id}, 1 MB`))
  expect(told).toContainEqual(expect.objectContaining({ bytes: 300_000, totalBytes: 300_000 }))
  expect(asked.map(({ authorization }) => authorization)).toEqual([undefined])
  expect(logins).toContain('Bearer dummy-token')
})

test.each([
  ['goes on where it stopped', whole],
  ['starts again if the store takes no range', response => whole(response, 0)],
])('an interrupted download %s', async (_name, second) => {
  const { file, asked } = await hub(stall, second)
  await interrupted(file)
  expect(existsSync(file.path)).toBe(false)
  writeFileSync(partialOf(file), weights.subarray(0, 1234))
  await download(file, watching())
  expect(asked[1].range).toBe('bytes=1234-')
  expect(readFileSync(file.path).equals(weights)).toBe(true)
})

test('what an answer brought before it ended is kept, but not that of another version', async () => {
  const { file, asked, left } = await hub(response => response.end(weights.subarray(0, 500)))
  await expect(download(file, watching())).rejects.toThrow('again to go on')
  writeFileSync(partialOf(file, '0'.repeat(64)), 'older')
  await download(file, watching())
  expect([asked[1].range, left()]).toEqual(['bytes=500-', ['tiny.gguf']])
})

test.each([300_000, 400_000])('%i wrong bytes leave no file', async size => {
  const { file, left } = await hub(response => response.end(Buffer.alloc(size)))
  await expect(download(file, watching())).rejects.toThrow('damaged')
  expect(left()).toEqual([])
})

test.each([
  'hf:acme/tiny',
  'hf:acme/tiny:Q4_K_M',
  'hf:acme/../../a.gguf',
  'hf:acme/tiny/a\\..\\b.gguf',
  'hf:acme/tiny/a-00001-of-00002.gguf',
])('%s is refused', name => {
  expect(() => hubFile(name, '/models', {})).toThrow(
    expect.objectContaining({ code: 'invalid_model' }),
  )
})

test("an install asks for this system's builds alone, and a failed one leaves nothing", async () => {
  const parent = tempFolder()
  const runtime = await runtimeOf('plugins/models/local', parent, 'darwin-arm64')
  const version = expect.stringMatching(/^\d+\.\d+\.\d+$/)
  expect(runtime.dependencies).toEqual({
    'node-llama-cpp': version,
    '@node-llama-cpp/mac-arm64-metal': version,
  })
  const registry = await listen((_request, response) => response.writeHead(404).end())
  const installing = install(runtime, watching(), {
    npm: { registry },
    env: { PATH: process.env.PATH },
  })
  await expect(installing).rejects.toMatchObject({ code: 'npm_failed' })
  expect(readdirSync(parent)).toEqual([])
})

test('Ctrl-C ends the download of taploop run, and doctor downloads nothing', async () => {
  const { env: variables, asked } = await hub(response => {
    stall(response)
    running.child.kill('SIGINT')
  })
  const settings = { models: { main: { provider: 'model-local', model: id } } }
  const home = tempFolder({ 'settings.json': JSON.stringify(settings) })
  const options = { cwd: tempFolder(), env: cleanEnvironment({ ...variables, TAPLOOP_HOME: home }) }
  expect(await taploop(['doctor'], options).ended).toMatchObject({ code: 0 })
  expect(asked).toEqual([])

  const running = taploop(['run', '--local', 'go'], options)
  expect(await running.ended).toMatchObject({ code: 130 })
  expect(readdirSync(join(home, 'local/models/acme/tiny-GGUF')).join()).toMatch(/^(.*\.partial)?$/)
})

test.each([
  [['--model', 'none.gguf'], 'There is no file'],
  [['--model', 'hf:acme/other/a.gguf'], 'HTTP 404. Check the name'],
  [['--provider', 'openai'], '--local needs no server'],
])('taploop run --local %j says what is wrong', async (flags, words) => {
  const options = { cwd: tempFolder(), env: cleanEnvironment((await hub()).env) }
  const { code, stderr } = await taploop(['run', '--local', ...flags, 'go'], options).ended
  expect([code, stderr]).toEqual([2, expect.stringContaining(words)])
})
