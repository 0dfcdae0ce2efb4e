import { readdirSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { call } from 'taploop/testing'
import { expect } from 'vitest'
import { testServer } from '../../support/sample-task.ts'

/**
 * The plugins that the task uses, each with a function of its own that only that use calls. An
 * install loads all earlier ones again, so the large ones come last.
 */
export const used = {
  workspace: 'spawn',
  todos: 'receipt',
  queue: 'join',
  'permission-shell': 'judgeShell',
  skills: 'demand',
  store: 'headerLine',
  subagents: 'outputOf',
  background: 'report',
  anthropic: 'bodyOf',
  compaction: 'summaryPrompt',
  mcp: 'contentOf',
}

/** Options under the originals' names, which the task needs the copies to get. */
export const settings = {
  workspace: { env: { GREETING: 'Hello from the settings' } },
  mcp: {
    servers: {
      local: {
        command: process.execPath,
        args: [resolve('test/plugins/ecosystem/mcp/server.mjs'), '{}'],
      },
    },
  },
  permissions: { allow: ['Bash', 'Skill', 'mcp__local__echo'] },
}

/** Files for Taploop's home. The plugin `observer` writes down which plugins the session has. */
export const homeFiles = {
  'skills/greet/SKILL.md': `---\nname: greet\ndescription: Greets.\n---\n${'Greet warmly. '.repeat(500)}`,
  'plugins/observer.mjs': `
    import { writeFileSync } from 'node:fs'
    export default {
      name: 'observer',
      apply: ({ hooks, plugins, session }) =>
        hooks.beforeStep.tap('names', () => {
          writeFileSync(session.cwd + '/plugins.json', JSON.stringify(plugins.names()))
        }),
    }`,
}

/** A model for the prompt, which it answers with `Done.`, and then for `/compact`. */
export function taskModel() {
  return testServer([
    call('Skill', { skill: 'greet' }),
    call('TodoWrite', { todos: [{ id: '1', content: 'Greet', status: 'in_progress' }] }),
    call('mcp__local__echo', { word: 'ping' }),
    call('Agent', { description: 'Count', prompt: 'Count the files.' }),
    'The sub-agent counted none.',
    call('Bash', { command: 'printenv GREETING', run_in_background: true }),
    call('TaskOutput', { task_id: 'task-1', offset: 0, timeout: 60_000 }),
    'Done.',
    'The user asked for a greeting, and got one.',
  ])
}

/** Checks the events of the task, and the plugins of the session in `cwd`. */
export function expectTaskDone(events, cwd) {
  const ended = events.filter(({ type }) => type === 'tool.ended')
  const results = Object.fromEntries(ended.map(({ call, result }) => [call.name, result]))
  expect(ended.filter(({ result }) => result.status !== 'ok')).toEqual([])
  expect(JSON.stringify(results.Skill)).toContain('Greet warmly.')
  expect(JSON.stringify(results.mcp__local__echo)).toContain('ping')
  expect(JSON.stringify(results.Agent)).toContain('The sub-agent counted none.')
  expect(JSON.stringify(results.TaskOutput)).toContain('Hello from the settings')
  expect(events.find(({ type }) => type === 'todos.updated').todos).toHaveLength(1)
  expect(events.filter(({ type }) => type === 'diagnostic')).toEqual([])

  const names = JSON.parse(readFileSync(join(cwd, 'plugins.json'), 'utf8'))
  expect(names.filter(name => name in used)).toEqual([])
  expect(names).toEqual(expect.arrayContaining(Object.keys(used).map(name => `my-${name}`)))
}

/** The copies whose function in `used` did not run, by the reports that V8 left in `coverage`. */
export function copiesNotRun(coverage) {
  const scripts = readdirSync(coverage).flatMap(
    file => JSON.parse(readFileSync(join(coverage, file), 'utf8')).result,
  )
  const ran = name =>
    scripts
      .filter(({ url }) => url.includes(`/packages/my-${name}-`))
      .flatMap(({ functions }) => functions)
      .some(({ functionName, ranges }) => functionName === used[name] && ranges[0].count > 0)
  return Object.keys(used).filter(name => !ran(name))
}
