import { existsSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { defaultPlugins } from 'taploop/plugins'
import { call, resultsOf, scriptedModel } from 'taploop/testing'
import { expect, test } from 'vitest'
import { revert } from '../../../clients/vscode/core/changes.ts'
import { respectingUnsaved } from '../../../clients/vscode/core/unsaved.ts'
import { arrayStore, tempFolder, testSession } from '../../support/fixtures.ts'

const odd = 'app/(shop), [id] #1.txt'
const edit = (file_path, old_string = 'saved') =>
  call('Edit', { file_path, old_string, new_string: 'edited' })

async function start(steps, buffers = {}, permissions = { mode: 'bypass' }) {
  const files = { 'a.txt': 'saved\n', 'b.txt': 'saved\n', '.env': 'KEY=hush\n', [odd]: 'saved\n' }
  const cwd = tempFolder(files)
  const list = () =>
    Object.entries(buffers).map(([name, text]) => ({
      path: join(cwd, name),
      text: async () => text,
    }))
  const [model, log] = [scriptedModel(steps), []]
  const plugins = respectingUnsaved(
    defaultPlugins({ permissions, store: false, budget: false }),
    list,
  )
  const session = await testSession([...plugins, model, arrayStore(log)], {
    cwd,
    interactive: true,
  })
  const results = () =>
    resultsOf(session).map(({ status, content }) => [status, JSON.stringify(content)])
  return { session, cwd, model, log, results, disk: name => readFileSync(join(cwd, name), 'utf8') }
}

test('Read shows the unsaved text, also through a link, and says so', async () => {
  const { session, cwd, results } = await start([call('Read', { file_path: 'link' }), 'ok'], {
    'a.txt': 'typed\n',
  })
  symlinkSync('a.txt', join(cwd, 'link'))
  await session.send('go')
  expect(results()).toEqual([['ok', expect.stringMatching(/typed.*unsaved text/)]])
})

test('Read refuses an unsaved file whose editor holds no text', async () => {
  const { session, results } = await start([call('Read', { file_path: 'a.txt' }), 'ok'], {
    'a.txt': undefined,
  })
  await session.send('go')
  expect(results()).toEqual([['error', expect.stringContaining('unsaved edits')]])
})

test('no call changes an unsaved file or reads its saved text, in any mode', async () => {
  const calls = [
    edit('a.txt'),
    edit('a.txt', 'typed'),
    edit(odd),
    call('Write', { file_path: 'a.txt', content: 'x' }),
    call('Grep', { pattern: 'saved', path: 'a.txt' }),
    ...['echo x >b.txt >a.txt', 'cat b.txt a.txt', 'rm a.txt', 'sed -i s/s/x/ a.txt'].map(command =>
      call('Bash', { command }),
    ),
  ]
  const buffers = { 'a.txt': 'typed\n', [odd]: 'typed\n' }
  const { session, results, disk } = await start([...calls, edit('b.txt'), 'ok'], buffers)
  await session.send('go')
  const refused = calls.map(() => ['denied', expect.stringContaining('unsaved edits')])
  expect(results()).toEqual([...refused, ['ok', expect.any(String)]])
  expect(['a.txt', odd, 'b.txt'].map(disk)).toEqual(['saved\n', 'saved\n', 'edited\n'])
})

test('a search says which files it saw only as saved, and names none that is denied', async () => {
  const { session, results } = await start(
    [call('Grep', { pattern: 'saved' }), 'ok'],
    { 'a.txt': 'typed', 'b.txt': 'typed' },
    { deny: ['Read(b.txt)'] },
  )
  await session.send('go')
  const [[status, text]] = results()
  expect([status, /saved text of \S+a\.txt/.test(text), text.includes('b.txt')]).toEqual([
    'ok',
    true,
    false,
  ])
})

test('an approved edit is not made if the person typed while it waited', async () => {
  const buffers = {}
  const { session, results, disk } = await start([edit('a.txt'), 'ok'], buffers, {})
  session.on(({ type, id }) => {
    if (type !== 'approval.requested') return
    buffers['a.txt'] = 'typed'
    return session.call('approval.respond', { id, decision: 'once', feedback: undefined })
  })
  await session.send('go')
  expect(results()).toEqual([['error', expect.stringContaining('unsaved edits')]])
  expect(disk('a.txt')).toBe('saved\n')
})

test('neither a revert nor a rewind changes or removes an unsaved file', async () => {
  const buffers = {}
  const steps = [
    edit('a.txt'),
    call('Write', { file_path: 'new.txt', content: 'x' }),
    'ok',
    'later',
  ]
  const { session, cwd, disk } = await start(steps, buffers)
  await session.send('go')
  await session.send('more')
  const [{ id }] = await session.call('checkpoint.list')
  Object.assign(buffers, { 'a.txt': 'typed', 'new.txt': 'typed' })
  for (const path of ['a.txt', 'new.txt'])
    await expect(revert(session, { id, path })).rejects.toMatchObject({ code: 'unsaved_edits' })
  expect((await session.send('/rewind 1 --force')).error.code).toBe('unsaved_edits')
  expect([disk('a.txt'), existsSync(join(cwd, 'new.txt'))]).toEqual(['edited\n', true])

  delete buffers['a.txt']
  expect((await revert(session, { id, path: 'a.txt' })).status).toBe('done')
  expect(disk('a.txt')).toBe('saved\n')
})
