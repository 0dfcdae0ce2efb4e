import { call, resultsOf } from 'taploop/testing'
import { expect, test } from 'vitest'
import { ParsedFiles } from '../../../plugins/ecosystem/lib/markdown/parsed.ts'
import { md } from '../../support/markdown.ts'
import { loaded, write } from './loader/support.ts'

const refusing = { hooks: [{ type: 'command', command: 'echo No. >&2; exit 2' }] }
const guardsOf = async session =>
  (await session.call('plugin.list'))
    .filter(({ name }) => ['skills', 'commands', 'command-hooks'].includes(name))
    .flatMap(({ name, taps }) => taps.filter(({ hook }) => hook === 'guard').map(() => name))

test('guards come with the first extension that needs one, and hold from the next step', async () => {
  const { home, session, model } = await loaded()
  expect(await guardsOf(session)).toEqual([])

  write(
    home,
    'plugins/late/hooks/hooks.json',
    JSON.stringify({ hooks: { PreToolUse: [refusing] } }),
  )
  write(home, 'plugins/late/skills/a/SKILL.md', md('description: A'))
  model.add(call('Glob', { pattern: '*' }), 'ok')
  await session.send('Go')
  expect(resultsOf(session).map(({ status }) => status)).toEqual(['denied'])
  expect(await guardsOf(session)).toEqual(['command-hooks'])
})

test('the same bytes are parsed into one file, also when asked for together', async () => {
  const parsed = new ParsedFiles()
  const parse = text => parsed.parse(Buffer.from(md(`description: ${text}`)))
  const [first, second] = await Promise.all([parse('A'), parse('A')])
  expect(second).toBe(first)
  expect(await parse('A')).toBe(first)
  expect(await parse('B')).not.toBe(first)
})

test('a later session reads an edited skill, and so does an open one', async () => {
  const path = '.claude/skills/a/SKILL.md'
  const { cwd, engine, session } = await loaded({ project: { [path]: md('description: Old') } })
  write(cwd, path, md('description: New'))
  const later = await engine.openSession({ cwd })
  expect(await later.call('skill.list')).toMatchObject([{ description: 'New' }])
  expect(await session.call('skill.list')).toMatchObject([{ description: 'New' }])
})
