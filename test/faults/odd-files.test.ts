// Files that Taploop reads by itself, when they are not UTF-8, or no regular files at all.
import { execFileSync } from 'node:child_process'
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { dirname, join } from 'node:path'
import { textOf } from 'taploop'
import { defaultPlugins, fileStore } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { tempFolder, testSession } from '../support/fixtures.ts'

const latin1 = path => {
  const markdown = '---\nname: s\ndescription: souffl\xe9\n---\nsouffl\xe9'
  writeFileSync(path, path.endsWith('.json') ? '{ "souffl\xe9": 1 }' : markdown, 'latin1')
}
const pipe = path => execFileSync('mkfifo', [path])
const device = path => symlinkSync('/dev/zero', path)
async function socket(path) {
  const server = createServer()
  onTestFinished(() => void server.close())
  await new Promise(resolve => server.listen(path, resolve))
}

/** All that the user is told in a turn, and all that the model is sent. */
async function turnWith(make, name, script = ['Done.']) {
  const top = tempFolder({ 'work/CLAUDE.local.md': 'See @imported.md' })
  const [home, cwd, path] = ['home', 'work', name].map(each => join(top, each))
  mkdirSync(dirname(path), { recursive: true })
  await make(path)
  const model = scriptedModel(script)
  try {
    const plugins = [...defaultPlugins({ home }), model]
    const session = await testSession(plugins, { cwd, id: 's', trusted: true })
    const events = collectEvents(session)
    await session.send('Look at @mentioned.txt')
    const told = events.filter(({ type }) => type === 'diagnostic').map(({ message }) => message)
    return { told, sent: JSON.stringify(model.requests), session }
  } catch (error) {
    return { told: [error.message], sent: '' }
  }
}

const files = [
  'home/AGENTS.md',
  'home/mcp.json',
  'home/lsp.json',
  'home/skills/s/SKILL.md',
  'work/AGENTS.md',
  'work/CLAUDE.md',
  'work/imported.md',
  'work/mentioned.txt',
  'work/.mcp.json',
  'work/.lsp.json',
  'work/.claude/settings.json',
  'work/.taploop/settings.json',
  'work/.claude/skills/s/SKILL.md',
  'work/.claude/commands/s.md',
  'work/.claude/agents/s.md',
]
const naming = (name, cause) =>
  expect.toSatisfy(text => text.includes(name.replace(/^\w+\//, '')) && cause.test(text))

test.each(files)('%s in Latin-1 is named, and reaches no model', async name => {
  const { told, sent } = await turnWith(latin1, name)
  expect(told).toContainEqual(naming(name, /not UTF-8 text/))
  expect(sent).not.toContain('souffl')
})

describe.skipIf(process.platform === 'win32')('in place of a file', () => {
  const special = /pipe, socket or device|device, pipe or socket/

  test.each([...files, 'home/sessions/s.jsonl'])('a pipe called %s is named', async name => {
    expect((await turnWith(pipe, name)).told).toContainEqual(naming(name, special))
  })

  test.each([
    ['home/AGENTS.md', device],
    ['home/sessions/s.jsonl', device],
    ['work/.mcp.json', device],
    ['work/AGENTS.md', socket],
  ])('a device or socket called %s is named', async (name, make) => {
    expect((await turnWith(make, name)).told).toContainEqual(naming(name, special))
  })

  test('a pipe among the logs hides no other session', async () => {
    const home = tempFolder({ 'sessions/a.jsonl': '' })
    pipe(join(home, 'sessions/b.jsonl'))
    expect((await fileStore(home).list()).map(({ id }) => id).sort()).toEqual(['a', 'b'])
  })

  test.each(['config', 'HEAD'])('a pipe called .git/%s keeps git from running', async name => {
    const make = path => {
      execFileSync('git', ['init', '-q', dirname(dirname(path))])
      rmSync(path)
      pipe(path)
    }
    const script = [call('Bash', { command: 'git status' }), 'Done.']
    const { session } = await turnWith(make, `work/.git/${name}`, script)
    expect(textOf(resultsOf(session)[0])).toEqual(naming(`work/.git/${name}`, special))
  })
})
