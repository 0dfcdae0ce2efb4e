import { scriptedServer } from 'taploop/testing'
import { expect, onTestFinished } from 'vitest'
import { fixMedian } from '../../templates/sample/script.mjs'
import { cleanEnvironment, git, sampleRepository, start } from './programs.ts'

export const providers = ['anthropic', 'openai', 'openai-compatible']

/** A strict server that is closed when the test ends. */
export async function testServer(script, options) {
  const server = await scriptedServer(script, options)
  onTestFinished(() => server.close())
  return server
}

export function modelFlags(server, provider = 'anthropic') {
  return ['--provider', provider, '--model', 'test-model', '--base-url', server.baseUrls[provider]]
}

/** Has a `taploop` command fix the sample project over one protocol, and checks every step. */
export async function expectToFixSample([program, ...first], provider) {
  const cwd = sampleRepository()
  const server = await testServer([...fixMedian, 'Fixed.'], { apiKey: 'dummy-key' })
  const env = cleanEnvironment({ ANTHROPIC_API_KEY: 'dummy-key', OPENAI_API_KEY: 'dummy-key' })
  const permissions = ['--mode', 'accept-edits', '--allow', 'Bash(node --test)']
  const flags = [...modelFlags(server, provider), ...permissions, '--output', 'stream-json']
  const args = [...first, 'run', ...flags, 'Fix the failing test']
  const { code, stdout, stderr } = await start(program, args, { cwd, env }).ended

  expect(server.refusals).toEqual([])
  expect(code, stderr).toBe(0)
  const events = stdout.trimEnd().split('\n').map(JSON.parse)
  const ended = events.filter(event => event.type === 'tool.ended')
  const exits = ended.filter(e => e.call.name === 'Bash').map(e => e.result.details.exitCode)
  expect(exits).toEqual([1, 0])
  expect(
    ended
      .map(e => e.call.name)
      .sort()
      .join(),
  ).toBe('Bash,Bash,Edit,Glob,Grep,Read')
  expect(events.at(-1)).toMatchObject({ type: 'turn.ended', status: 'done', text: 'Fixed.' })
  const sent = server.requests.at(-1).raw.toString()
  for (const seen of ['Add no dependencies', 'test/stats.test.js', 'export function median'])
    expect(sent).toContain(seen)
  expect(git(cwd, 'diff', '--numstat')).toBe('1\t1\tsrc/stats.js\n')
}
