import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { deferred, tempFolder } from '../../support/fixtures.ts'
import { cleanEnvironment, git, sampleRepository, taploop } from '../../support/programs.ts'

/** The built kit, which spares this suite compiling every plugin. */
const { batch, call, scriptedServer } = createRequire(import.meta.url)('taploop/testing')

const names = ['ann', 'bob', 'cy']
const stats = 'src/stats.js'
const edit = (file_path, old_string, new_string) => [
  call('Read', { file_path }),
  call('Edit', { file_path, old_string, new_string }),
]
const testOf = (name, from, expression, value) =>
  call('Write', {
    file_path: `test/${name}.test.js`,
    content: `import assert from 'node:assert/strict'\nimport { ${name} } from '../${from}'\nassert.equal(${expression}, ${value})\n`,
  })

/** Two change one file. A second `sum` would not compile, and `spread` needs `range`. */
const work = {
  median: edit(stats, '.sort()', '.sort((a, b) => a - b)'),
  sum: [
    ...edit(
      stats,
      'export function mean',
      'export const sum = all => all.reduce((a, b) => a + b)\n\nexport function mean',
    ),
    testOf('sum', stats, 'sum([1, 2])', 3),
  ],
  range: [
    call('Write', {
      file_path: 'src/range.js',
      content: 'export const range = all => [Math.min(...all), Math.max(...all)]\n',
    }),
  ],
  spread: [
    ...edit(
      'src/range.js',
      'export',
      'export const spread = all => range(all)[1] - range(all)[0]\nexport',
    ),
    testOf('spread', 'src/range.js', 'spread([2, 9])', 7),
  ],
}

test('three agents change one repository, one is killed and resumed, and no task is done twice', {
  timeout: 180_000,
}, async () => {
  const [allHoldOne, halfDone] = [deferred(), deferred()]
  const begun = []
  let interrupted

  /** Each yields a reply, and is given the text of what came back. */
  function* worker(name) {
    for (;;) {
      const id = /You hold \W+(\w+)/.exec(yield call('TaskClaim', {}))?.[1]
      if (!id) return
      if (begun.push(id) === 3) allHoldOne.resolve()
      for (const [at, step] of work[id].entries()) {
        if (id === 'sum' && at === 2) {
          interrupted = name
          halfDone.resolve()
          const resumed = yield new Promise(() => {})
          expect(resumed).toMatch(/You hold \W+sum.*Go on/)
        }
        yield allHoldOne.promise.then(() => ({ ...step, reasoning: 'Next.' }))
      }
      yield call('TaskUpdate', { id, status: 'completed' })
    }
  }

  function* lead() {
    const tasks = Object.keys(work).map(id => ({
      id,
      subject: `Add ${id}`,
      blocked_by: id === 'spread' ? ['range'] : [],
    }))
    yield call('TaskCreate', { tasks })
    const options = { isolation: 'worktree', run_in_background: true }
    yield batch(
      ...names.map(name => call('Agent', { description: name, prompt: `Be ${name}.`, ...options })),
    )
    while (!(yield 'The team is at work.').includes('Finish it'));
    const [, owner] = /sum \[held by (\w+)\]/.exec(yield call('TaskList', {}))
    yield call('Agent', { description: 'Finish', resume: owner, prompt: 'Go on' })
    const listing = yield call('Merge', {})
    for (const [, worktree] of listing.matchAll(/- (\S+) \(/g)) yield call('Merge', { worktree })
    yield /fail 0/.test(yield call('Bash', { command: 'node --test' })) ? 'All pass.' : 'Some fail.'
  }

  const scripts = { main: lead(), ...Object.fromEntries(names.map(name => [name, worker(name)])) }
  const histories = {}
  const server = await scriptedServer(({ body: { messages } }) => {
    const name = /Be (\w+)\./.exec(JSON.stringify(messages[0]))?.[1] ?? 'main'
    histories[name] = JSON.stringify(messages)
    return scripts[name].next(JSON.stringify(messages.at(-1))).value ?? 'Finished.'
  })
  onTestFinished(server.close)
  const main = {
    provider: 'anthropic',
    model: 'scripted',
    baseUrl: server.baseUrls.anthropic,
    contextWindow: 1e5,
  }
  const permissions = { mode: 'accept-edits', allow: ['Bash(node --test)'] }
  const home = tempFolder({ 'settings.json': JSON.stringify({ models: { main }, permissions }) })
  const cwd = sampleRepository()
  const options = { cwd, env: cleanEnvironment({ TAPLOOP_HOME: home }) }
  const runTests = () => execFileSync(process.execPath, ['--test'], { ...options, stdio: 'pipe' })
  expect(runTests).toThrow()
  expect((await taploop(['install', 'teams', '--yes'], options).ended).code).toBe(0)

  const first = taploop(['run', '--session', 'team', 'Work as a team'], options)
  await Promise.race([halfDone.promise, first.printed('never')])
  await first.printed(`3/4 done · ${interrupted}: Add sum\n`)
  first.child.kill('SIGKILL')
  await first.ended
  expect(git(cwd, 'status', '--short')).toBe('')

  const second = await taploop(['run', '--session', 'team', 'Finish it'], options).ended
  expect([server.refusals, second.code, second.stdout.trim()], second.stderr).toEqual([
    [],
    0,
    'All pass.',
  ])
  expect(second.stderr).toContain(`[${interrupted}] Write test/sum.test.js`)
  expect(histories.main).toContain('status=\\"lost\\"')
  expect(histories[interrupted].match(/"name":"Edit"/g)).toHaveLength(1)
  expect(begun.sort()).toEqual(Object.keys(work).sort())
  expect(String(runTests())).toContain('pass 4')
  expect(readFileSync(join(cwd, stats), 'utf8').match(/const sum|a - b/g)).toHaveLength(2)
  expect(git(cwd, 'status', '--short').trim().split('\n')).toHaveLength(4)
})
