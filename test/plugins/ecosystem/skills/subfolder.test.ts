import { mkdirSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { call } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { project, skill } from '../../../support/markdown.ts'

/** A repository with these files and links, for a session that starts in `apps/api`. */
function repository(files, links = {}) {
  const top = tempFolder({ '.git/HEAD': '', 'apps/api/src/a': '', ...files })
  for (const [path, target] of Object.entries(links)) {
    mkdirSync(dirname(join(top, path)), { recursive: true })
    symlinkSync(join(top, target), join(top, path))
  }
  return {
    open: settings => project({}, { cwd: join(top, 'apps/api'), ...settings }),
    read: path => call('Read', { file_path: join(top, path) }),
    top,
  }
}

const load = name => call('Skill', { skill: name })
const billing = { 'apps/billing/SKILL.md': 'Private words', 'apps/billing/more.md': 'Private' }

describe("a project's link grants nothing that the gate would ask about", () => {
  test.each([
    ['apps/api/.claude/skills/a', 'apps/billing'],
    ['apps/api/.claude/skills', 'apps/billing'],
    ['apps/api/.claude/skills/a/SKILL.md', 'apps/billing/SKILL.md'],
    ['.claude/skills/a', 'apps/billing'],
    ['.claude/commands/a.md', 'apps/billing/more.md'],
    ['.claude/commands', 'apps/billing'],
    ['.claude/agents/a.md', 'apps/billing/more.md'],
    ['.claude/skills/a', 'apps/api/.ssh'],
    ['.claude/agents/a.md', 'apps/api/denied/a.md'],
  ])('%s to %s', async (path, target) => {
    const inside = { 'apps/api/.ssh/SKILL.md': 'Private', 'apps/api/denied/a.md': 'Private' }
    const { open, read } = repository({ ...billing, ...inside }, { [path]: target })
    const p = await open({
      options: { permissions: { allow: ['Skill'], deny: ['Read(denied/**)'] } },
    })
    expect((await p.session.send('/a')).error.code).toBe('unknown_command')
    await p.send('Go', load('a'), read('apps/billing/more.md'))
    const lists = ['skill', 'command-file', 'agent-file'].map(kind =>
      p.session.call(`${kind}.list`),
    )
    const rows = (await Promise.all(lists)).flat()
    expect(rows).toMatchObject([
      { status: 'skipped', reasons: [expect.stringMatching(/permission/)] },
    ])
    expect(JSON.stringify([p.model.requests, rows])).not.toContain('Private')
    expect(p.statuses()).toEqual(['error', 'denied'])
  })

  test("nor does one in a skill's folder, whose own files are open", async () => {
    const { open, read, top } = repository(
      { ...billing, ...skill('a'), '.claude/skills/a/own.md': 'Own', 'apps/api/.env': 'Private' },
      { '.claude/skills/a/out': 'apps/billing', '.claude/skills/a/notes.md': 'apps/api/.env' },
    )
    const p = await open()
    const reads = ['own.md', 'out/more.md', 'notes.md'].map(name =>
      read(`.claude/skills/a/${name}`),
    )
    const grep = call('Grep', { pattern: 'Pri', path: join(top, '.claude/skills/a') })
    await p.send('Go', load('a'), ...reads, grep)
    expect(p.statuses().slice(0, 4)).toEqual(['ok', 'ok', 'denied', 'denied'])
    expect(p.history()).not.toContain('Private')
  })

  test('a rule lets a linked skill load, and loading it opens no more', async () => {
    const { open, read, top } = repository(billing, { '.claude/skills/a': 'apps/billing' })
    const allow = ['Skill', `Read(/${top}/apps/billing)`]
    const p = await open({ options: { permissions: { allow } } })
    await p.send('Go', load('a'), read('.claude/skills/a/more.md'))
    expect(p.statuses()).toEqual(['ok', 'denied'])
  })

  test("links between the folders for skills work, and so do a user's own", async () => {
    const { open, read, top } = repository(
      { '.agents/skills/a/SKILL.md': 'A', '.agents/skills/a/more.md': 'More', ...billing },
      { '.taploop/skills': '.agents/skills', 'home/.claude/skills/mine': 'apps/billing' },
    )
    const p = await open({ options: { userHome: join(top, 'home') } })
    const reads = ['.agents/skills/a/more.md', 'apps/billing/more.md'].map(read)
    await p.send('Go', load('a'), load('mine'), ...reads)
    expect([p.statuses(), p.told('skill_skipped')]).toEqual([Array(4).fill('ok'), []])
  })
})

test('shell lines find their own files from any folder, and otherwise run where the shell is', async () => {
  const lines = [
    'bash scripts/own.sh',
    'sh tools/top.sh "$1"',
    'cat docs/top.txt docs/near.txt',
    `cat "\${CLAUDE_PROJECT_DIR}/docs/near.txt"`,
    'echo "see tools/top.sh" $1',
  ]
  const { open } = repository({
    ...skill('a', '', lines.map(line => `!\`${line}\``).join(' ')),
    '.claude/skills/a/scripts/own.sh': 'echo "own in $(basename "$PWD")"',
    'apps/api/src/scripts/own.sh': 'echo other',
    'tools/top.sh': 'echo "top $1"',
    'docs/top.txt': 'far,',
    'docs/near.txt': 'top',
    'apps/api/src/docs/near.txt': 'near',
  })
  const p = await open({ options: { permissions: { mode: 'bypass' } } })
  await p.send('Go', call('Bash', { command: 'cd src' }))
  await p.send('/a docs/top.txt')
  expect(p.history()).toContain(
    'own in src top docs/top.txt far,near top see tools/top.sh docs/top.txt',
  )
})
