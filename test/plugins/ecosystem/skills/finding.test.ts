import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Skills } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { holding, md, project, skill } from '../../../support/markdown.ts'

const rows = async p =>
  (await p.session.call('skill.list')).map(row => `${row.status} ${row.scope} ${row.name}`)

test('with no files, nothing is added and nothing is told', async () => {
  const p = await project({}, { options: { home: tempFolder(), userHome: tempFolder() } })
  await p.send('Hi')
  expect(JSON.stringify([p.system(), p.model.requests[0].tools])).not.toMatch(/skill/i)
  expect(p.events.filter(({ type }) => type === 'diagnostic')).toEqual([])
})

test('a colon, a BOM, CRLF, a folded text or a link hides no skill and drops no limit', async () => {
  const limit = 'disallowed-tools: Glob'
  const cwd = tempFolder({
    '.claude/skills/colon/SKILL.md': md(`description: Use when: testing\n${limit}`),
    '.agents/skills/bom/SKILL.MD': `\ufeff${md(`description: Saved\n${limit}`).replaceAll('\n', '\r\n')}`,
    '.taploop/skills/.dot/folded/SKILL.md': md(`description: >-\n  Two\n  lines\n${limit}`),
    'elsewhere/SKILL.md': md(`description: Far\n${limit}`),
    '.claude/skills/broken/SKILL.md': md('description: x\ndisallowed-tools: Bash(rm'),
  })
  symlinkSync(join(cwd, 'elsewhere'), join(cwd, '.claude/skills/linked'), 'junction')
  symlinkSync(join(cwd, '.claude/skills'), join(cwd, '.claude/skills/loop'), 'junction')
  const p = await project({}, { cwd })
  for (const name of ['colon', 'bom', 'folded', 'linked'])
    await p.send('Go', call('Skill', { skill: name }), call('Glob', { pattern: '*' }))
  expect(p.statuses().join()).toBe(Array(4).fill('ok,denied').join())
  expect(p.system()).toContain(
    '- bom: Saved\n- colon: Use when: testing\n- folded: Two lines\n- linked: Far',
  )
  expect(p.told('skill_adjusted')).toEqual([])
  expect(p.told('skill_skipped')).toEqual([
    expect.stringMatching(/broken.SKILL.md is skipped: line 3/),
  ])
})

test('project beats user beats built-in, up to the top of the repository', async () => {
  const top = tempFolder({ '.git/HEAD': '', 'sub/a': '', ...skill('a') })
  const userHome = tempFolder({ ...skill('a'), ...skill('b') })
  const home = tempFolder({
    'skills/x/SKILL.md': md('name: Title Case'),
    'skills/x/in/SKILL.md': 'In',
  })
  const builtIn = tempFolder({ 'b/SKILL.md': 'B', 'c/SKILL.md': 'C' })
  const p = await project(
    {},
    { cwd: join(top, 'sub'), options: { home, userHome, skills: { builtIn } } },
  )
  expect(await rows(p)).toEqual([
    'loaded project a',
    'loaded user Title-Case',
    'loaded user in',
    'shadowed user a',
    'loaded user b',
    'shadowed built-in b',
    'loaded built-in c',
  ])
  expect(p.told('skill_shadowed')).toHaveLength(2)
})

test("a project's links reach nothing outside it, no secret and nothing denied", async () => {
  const cwd = tempFolder({ '.env': 'KEY=1', 'a.txt': 'A', 'private/SKILL.md': 'Private' })
  const folder = join(cwd, '.claude/skills')
  mkdirSync(join(folder, 'env'), { recursive: true })
  symlinkSync(join(cwd, '.env'), join(folder, 'env/SKILL.md'))
  mkdirSync(join(folder, 'text'))
  symlinkSync(join(cwd, 'a.txt'), join(folder, 'text/SKILL.md'))
  symlinkSync(tempFolder({ 'SKILL.md': 'Outside' }), join(folder, 'out'), 'junction')
  symlinkSync(join(cwd, 'private'), join(folder, 'private'), 'junction')
  const p = await project({}, { cwd, options: { permissions: { deny: ['Read(/private/**)'] } } })
  expect(await rows(p)).toEqual(Array(4).fill('skipped project undefined'))
  expect(p.told('skill_skipped').join()).toMatch(
    /outside the project.*private.*permission.*\.env.*permission.*not Markdown/,
  )
})

test('a file that is too large or too deep is reported', async () => {
  const p = await project({ ...skill('big', '', 'x'.repeat(1_000_001)), ...skill('1/2/3/4/5/6/7') })
  expect(await rows(p)).toEqual(Array(2).fill('skipped project undefined'))
  expect(p.told('skill_skipped')).toHaveLength(2)
})

test('bundles come and go, and folders are read again, while the prompt holds still', async () => {
  const holder = holding(Skills)
  const p = await project(skill('a'), { plugins: [holder] })
  await p.send('Hi')
  const before = p.system()
  const path = tempFolder({ 'SKILL.md': md('name: b', `In \${ROOT}`) })
  const remove = holder.service.add({
    path,
    scope: 'user',
    bundle: { name: 'kit', variables: { ROOT: '/r' } },
  })
  await p.send('/kit:b')
  expect([p.system(), p.history()]).toEqual([before, expect.stringContaining('In /r')])
  remove()
  expect((await p.session.send('/kit:b')).error.code).toBe('unknown_command')
  writeFileSync(join(p.cwd, '.claude/skills/a/SKILL.md'), 'Changed')
  expect(await p.session.call('skill.reload')).toMatchObject([{ description: 'Changed' }])
})

test('the list keeps to its budget, and says so', async () => {
  const files = Object.assign(
    {},
    ...['a', 'b'].map(name => skill(name, `when_to_use: ${'x'.repeat(500)}`)),
  )
  const p = await project(files, { options: { skills: { maxListChars: 300 } } })
  await p.send('Hi')
  expect(
    p
      .system()
      .match(/^- [ab]: .*/gm)
      .map(line => line.length),
  ).toEqual([105, 105])
  expect(p.told('skill_list_cut')).toHaveLength(1)
})

test('a file that just misses being a skill is reported, and a name keeps its letters', async () => {
  const names = ['flat.md', 'w/SKILL.md.txt', 'README.md', 'résumé/SKILL.md']
  const p = await project(Object.fromEntries(names.map(name => [`.claude/skills/${name}`, 'Hi'])))
  await p.session.call('skill.reload')
  expect([...new Set(p.told('skill_skipped'))]).toEqual([
    expect.stringContaining('flat.md'),
    expect.stringContaining('SKILL.md.txt'),
  ])
  expect(await p.session.call('skill.list')).toContainEqual(
    expect.objectContaining({ name: 'résumé', reasons: [] }),
  )
})
