import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { md, project, skill } from '../../../support/markdown.ts'

const forking = skill('a', 'context: fork\nagent: Explore\neffort: low', 'Look at $ARGUMENTS.')

test.each([
  ['/a lib', []],
  ['Go', [call('Skill', { skill: 'a', args: 'lib' })]],
])('after %j, a sub-agent follows a fork, and only its answer comes back', async (text, calls) => {
  const p = await project(forking)
  await p.send(text, ...calls, 'FOUND')
  const [child, main] = p.model.requests.slice(-2)
  expect(p.events.find(({ type }) => type === 'subagent.started').agentType).toBe('Explore')
  expect(JSON.stringify(child.messages)).toContain('Look at lib.')
  expect(p.history().match(/FOUND|Look at/g)).toEqual(['FOUND'])
  expect([child.effort, main.effort]).toEqual(['low', undefined])
})

test('a fork with no sub-agents runs in place, with a warning, and its effort ends with the turn', async () => {
  const p = await project(forking, { options: { subagents: false } })
  await p.send('/a lib')
  await p.send('Next')
  expect(p.history()).toContain('Look at lib.')
  expect(p.told('skill_adjusted')).toEqual([expect.stringContaining('no sub-agents')])
  expect(p.model.requests.map(({ effort }) => effort)).toEqual(['low', undefined])
})

test('the model is told once of a skill with paths, when it reads a file that matches', async () => {
  const p = await project({ ...skill('a', 'paths: "*.sql"'), 'b.md': 'b', 'db/b.sql': 'b' })
  const reads = ['b.md', 'db/b.sql', 'db/b.sql'].map(file_path => call('Read', { file_path }))
  await p.send('Go', ...reads, call('Skill', { skill: 'a' }))
  const told = p.model.requests.map(
    ({ system, messages }) => JSON.stringify([system, messages]).split('About a').length - 1,
  )
  expect(told).toEqual([0, 0, 1, 1, 1])
  expect(p.results().at(-1)).toContain('Body of a.')
})

test('an agent starts with its effort and skills, less those that are denied or missing', async () => {
  const agent = md('tools: Read\neffort: max\nskills: [a, denied, missing]')
  const files = { ...skill('a'), ...skill('denied'), '.claude/agents/b.md': agent }
  const permissions = { allow: ['Skill'], deny: ['Skill(denied)'] }
  const p = await project(files, { options: { permissions } })
  await p.send('Go', call('Agent', { description: 'd', prompt: 'p', subagent_type: 'b' }), 'Fine.')
  const { messages, effort } = p.model.requests[1]
  expect([JSON.stringify(messages).match(/Body of \w+/g), effort]).toEqual([['Body of a'], 'max'])
  expect(p.told('skill_skipped').join()).toMatch(/skill denied.*skill missing/s)
})

test('a copied skill goes by its folder, a deeper one yields, and a name in any script is a command', async () => {
  const p = await project({
    '.claude/skills/archive/pdf/SKILL.md': md('name: pdf', 'OLD'),
    '.claude/skills/copy/SKILL.md': md('name: pdf', 'COPY'),
    '.claude/skills/pdf/SKILL.md': md('name: pdf', 'FIRST'),
    '.claude/commands/审查.md': md(
      'description: Use when: x\nauthor2: y\nargument-hint: [a] [b]',
      'REVIEW',
    ),
  })
  for (const name of ['pdf', 'copy', '审查']) await p.send(`/${name}`)
  expect(p.history().match(/OLD|COPY|FIRST|REVIEW/g)).toEqual(['FIRST', 'COPY', 'REVIEW'])
  expect(await p.session.call('command-file.list')).toMatchObject([
    { description: 'Use when: x', reasons: [] },
  ])
})
