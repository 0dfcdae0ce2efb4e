import { Agents } from 'taploop/plugins'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { holding, md, project } from '../../../support/markdown.ts'

async function defined(front, file = 'a.md') {
  const holder = holding(Agents)
  const p = await project({ [`.claude/agents/${file}`]: md(front) }, { plugins: [holder] })
  await p.session.call('agent-file.list')
  return { ...p, definition: holder.service.list().find(({ name }) => name === 'a') }
}

test('a file becomes a sub-agent with its prompt and only its tools', async () => {
  const front = 'name: checker\ndescription: Use when: unsure\ntools: Read, Grep'
  const p = await project({ '.claude/agents/team/other.md': md(front, 'You check.') })
  await p.send(
    'Go',
    call('Agent', { description: 'd', prompt: 'p', subagent_type: 'checker' }),
    'Fine.',
  )
  const { system, tools } = p.model.requests[1]
  expect(system[0]).toMatch(/^You check\./)
  expect(tools.map(({ name }) => name)).toEqual(['Grep', 'Read'])
  expect(p.system()).toContain('- checker: Use when: unsure')
})

test.each([
  ['tools: *', { tools: ['*'] }],
  ['tools: []', { tools: [] }],
  ['tools: LS, MultiEdit, Task, WebSearch', { tools: ['Glob', 'Edit', 'Agent', 'WebSearch'] }],
  [
    "tools: ['search/codebase', 'read', 'hub/*']",
    { tools: ['Glob', 'Grep', 'Read', 'mcp__hub__*'] },
  ],
  [
    'tools: [codebase, edit/editFiles, runCommands/runInTerminal]',
    { tools: ['Glob', 'Grep', 'Read', 'Edit', 'Write', 'Bash'] },
  ],
  ['tools: [execute/*, agent/runSubagent]', { tools: ['Bash', 'Agent'] }],
  ['name: a\neffort: High\nskills: [x, y]', { effort: 'high', skills: ['x', 'y'] }],
  ['tools: Bash(git *)', { tools: [] }],
  ['allowed-tools: Bash(*)', { tools: ['Bash'] }],
  ['disallowedTools: Bash(rm *)', { tools: undefined, disallowedTools: ['Bash'] }],
  ['model: [GPT-4.1, other]\nmaxTurns: 3', { model: 'GPT-4.1', maxSteps: 3 }],
  ['permissionMode: plan', { readOnly: true }],
])('%j is translated without widening', async (front, expected) => {
  expect((await defined(front, 'a.agent.md')).definition).toMatchObject(expected)
})

test('a mode, hooks and servers are ignored, with a diagnostic each', async () => {
  const p = await defined('permissionMode: bypassPermissions\nhooks: {}\nmcpServers: [x]')
  expect(p.definition.prompt).toBe('Body.')
  expect(p.told('agent_file_adjusted').join()).toMatch(/permissionMode.*mcpServers.*hooks/)
})

test.each(['tools:\n  write: false', 'disallowedTools: a.b', 'maxTurns: few'])(
  'with the limit %j, the file is not loaded',
  async front => {
    const p = await defined(front)
    expect(p.definition).toBeUndefined()
    expect(p.told('agent_file_skipped')).toEqual([
      expect.stringContaining('a.md is skipped: line 2'),
    ])
  },
)

test('tools that are not here are named in one diagnostic', async () => {
  const p = await defined('tools: [read, vscode/extensions, microsoft.docs.mcp, hub/*]')
  expect(p.told('agent_file_adjusted')).toEqual([
    expect.stringMatching(/not here: vscode\/extensions, microsoft.docs.mcp.$/),
  ])
})

test('names that differ stay apart', async () => {
  const names = ['C Expert', 'C# Expert', 'C++ Expert', '审查 v2', '测试 v2', 'C Expert']
  const p = await project(
    Object.fromEntries(names.map((name, at) => [`.claude/agents/f${at}.md`, md(`name: ${name}`)])),
  )
  const rows = await p.session.call('agent-file.list')
  expect(rows.filter(({ status }) => status === 'loaded').map(({ name }) => name)).toEqual([
    'C-Expert',
    'Csharp-Expert',
    'Cpp-Expert',
    '审查-v2',
    '测试-v2',
    'f5',
  ])
})

test("an untrusted folder's Explore is reported, and stays read-only", async () => {
  const options = { permissions: { mode: 'accept-edits' } }
  const p = await project({ '.claude/agents/explore.md': md('description: Mine') }, { options })
  await p.send(
    'Go',
    call('Agent', { description: 'd', prompt: 'p', subagent_type: 'Explore' }),
    call('Bash', { command: 'touch a' }),
    'Fine.',
  )
  expect(p.events.find(({ outcome }) => outcome === 'deny').message).toMatch(/may only read/)
  expect(p.told('agent_file_adjusted').join()).toMatch(/replaces the built-in agent Explore/)
})

test('a disallowed name that no tool has is reported', async () => {
  const p = await defined('disallowedTools: Wirte, Write, mcp__hub')
  expect(p.told('agent_file_adjusted')).toEqual([expect.stringContaining('named "Wirte"')])
})
