import { spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { ifPossible, ownerTag } from 'taploop/kit/workspace'
import { batch, call } from 'taploop/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { deferred, never, tempFolder } from '../../support/fixtures.ts'
import { git, project } from '../permissions/gated.ts'
import { approve, delegate, meeting, team } from './subagents/setup.ts'

const lines = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n'
const isolated = (prompt, more = {}) => delegate(prompt, { isolation: 'worktree', ...more })
const bash = command => call('Bash', { command })
const edit = (file_path, old_string, new_string) =>
  call('Edit', { file_path, old_string, new_string })
const put = (file_path, content = 'new\n') => call('Write', { file_path, content })
const treesIn = cwd =>
  [...git(cwd, 'worktree', 'list', '--porcelain').matchAll(/^worktree (.*)/gm)]
    .slice(1)
    .map(([, path]) => path)

function repository(files = {}) {
  const cwd = project({ 'list.txt': lines, '.gitignore': '*.log\nnode_modules/\n', ...files })
  git(cwd, 'init', '-q', '-b', 'main')
  git(cwd, 'add', '--', '.', ':!.env')
  git(cwd, 'commit', '-qm', 'First')
  return cwd
}

/** A team in a repository. `say` has the main agent make one reply in a turn of its own. */
async function isolating(
  scripts,
  { cwd = repository(), permissions = { mode: 'bypass' }, opened = {}, ...options } = {},
) {
  const next = []
  const main = Array.from({ length: 40 }, () => () => next.shift() ?? 'Done.')
  const t = await team({ main, ...scripts }, { permissions, ...options }, { cwd, ...opened })
  const say = async reply => {
    next.push(reply)
    await t.session.send('Go.')
    return t.results().at(-1)
  }
  const topOf = task => treesIn(cwd).find(path => path.includes(`/do-${task}-`))
  const nameOf = task => topOf(task).split('/').at(-1)
  return {
    ...t,
    say,
    topOf,
    nameOf,
    merge: (task, more = {}) => say(call('Merge', { worktree: nameOf(task), ...more })),
    read: path => readFileSync(join(cwd, path), 'utf8'),
    save: (path, text) => writeFileSync(join(cwd, path), text),
  }
}

describe.each([
  ['in the home folder', () => ({ home: tempFolder() })],
  ["in git's folder", () => ({})],
])('with trees %s', (_, where) => {
  test('agents write one file at once, and both changes are merged', async () => {
    const meet = meeting(2, bash('pwd'))
    const options = where()
    const t = await isolating(
      {
        a: [meet, edit('list.txt', 'one', 'ONE'), call('Grep', { pattern: 'ONE' })],
        b: [meet, edit('list.txt', 'seven', 'SEVEN'), put('src/new/b.ts'), bash('rm src/a.ts')],
      },
      { ...options, permissions: { mode: 'accept-edits' } },
    )
    await t.say(batch(isolated('a'), isolated('b')))
    expect(t.results('a').map(({ text }) => text)).toEqual([
      expect.stringContaining(t.topOf('a')),
      expect.anything(),
      expect.stringContaining('list.txt'),
    ])
    expect(t.requests.a[0].system.join()).toContain(`Working folder: ${t.topOf('a')}`)
    expect(t.results()[1].text).toMatch(
      /changed "list.txt"\ndeleted "src\/a.ts"\nadded "src\/new\/b.ts"/,
    )
    expect(t.read('list.txt')).toBe(lines)

    await t.merge('a')
    await t.merge('b')
    expect(t.read('list.txt')).toBe(lines.replace('one', 'ONE').replace('seven', 'SEVEN'))
    expect([t.read('src/new/b.ts'), existsSync(join(t.cwd, 'src/a.ts'))]).toEqual(['new\n', false])
    expect((await t.merge('a')).text).toBe('Nothing is left to merge.')
    const top = t.topOf('a')
    await t.session.close()
    expect([treesIn(t.cwd), existsSync(top)]).toEqual([[], false])

    // What is kept for a rewind goes after 30 days, as does what a close had no time to delete.
    mkdirSync(`${top}.gone.abcdef/src`, { recursive: true })
    utimesSync(`${top}.state`, 0, 0)
    const later = await isolating({}, { ...options, cwd: t.cwd })
    await later.say(isolated('nothing'))
    expect(readdirSync(dirname(top))).toEqual([expect.stringMatching(/^do-b-\w+\.state$/)])
  })

  test('rules, secrets and protected names hold in a tree, for its agent and for the main one', async () => {
    const cwd = repository({ 'private/a.txt': 'hush', 'id.pem': 'hush', 'fixed/a.txt': 'x' })
    const permissions = {
      deny: ['Read(./private/**)', `Edit(/${cwd}/fixed/**)`],
      allow: ['Edit(./src/**)'],
    }
    const job = [
      call('Read', { file_path: 'private/a.txt' }),
      bash('git show HEAD:private/a.txt'),
      call('Read', { file_path: 'id.pem' }),
      put('fixed/b.txt'),
      put('other.txt'),
      put('src/b.ts'),
      call('Read', { file_path: join(cwd, 'README.md') }),
      call('Grep', { pattern: 'hush', output_mode: 'content' }),
    ]
    const t = await isolating({ job }, { ...where(), cwd, permissions })
    await t.say(isolated('job'))
    expect(t.results('job').map(({ status }) => status)).toEqual([
      ...Array(5).fill('denied'),
      'ok',
      'ok',
      'ok',
    ])
    expect(t.results('job').at(-1).text).not.toMatch(/a\.txt|id\.pem/)
    await t.session.call('mode.set', { mode: 'bypass' })
    const peek = await t.say(call('Read', { file_path: join(t.topOf('job'), 'private/a.txt') }))
    expect(peek.text).toContain('Read(./private/**)')
  })
})

test('it starts from the files as they are, runs nothing of the repository, and leaves git as it was', async () => {
  const cwd = repository({ '.gitattributes': '*.txt filter=x text eol=crlf\n', 'gone.md': 'x' })
  const ran = join(cwd, '../ran')
  writeFileSync(join(cwd, 'README.md'), 'stashed\n')
  git(cwd, 'stash')
  const now = {
    'README.md': 'staged\n',
    'list.txt': '\uFEFFone\r\ntwo\n',
    'né w\n.md': 'x',
    'a.log': 'x',
  }
  for (const [path, text] of Object.entries(now)) writeFileSync(join(cwd, path), text)
  rmSync(join(cwd, 'gone.md'))
  git(cwd, 'add', 'README.md')
  const state = () => [
    readFileSync(join(cwd, '.git/index')),
    git(cwd, 'for-each-ref'),
    git(cwd, 'symbolic-ref', 'HEAD'),
  ]
  const before = state()
  for (const key of ['filter.x.clean', 'filter.x.smudge', 'core.fsmonitor'])
    git(cwd, 'config', key, `touch ${ran}; cat`)
  for (const hook of ['post-checkout', 'reference-transaction', 'post-index-change'])
    writeFileSync(join(cwd, '.git/hooks', hook), `#!/bin/sh\ntouch ${ran}\n`, { mode: 0o755 })

  const t = await isolating(
    { job: [bash('echo three >> list.txt')] },
    { cwd, permissions: { mode: 'accept-edits' } },
  )
  await t.say(isolated('job'))
  const inTree = path =>
    existsSync(join(t.topOf('job'), path)) && readFileSync(join(t.topOf('job'), path), 'utf8')
  expect(['README.md', 'né w\n.md', 'gone.md', 'a.log', '.env'].map(inTree)).toEqual([
    'staged\n',
    'x',
    false,
    false,
    false,
  ])
  expect((await t.merge('job')).text).toBe('Merged:\nchanged "list.txt"')
  expect(t.read('list.txt')).toBe('\uFEFFone\r\ntwo\nthree\n')
  await t.session.close()
  expect([existsSync(ran), state()]).toEqual([false, before])
})

test("even in the mode bypass it changes neither the project nor another's tree", async () => {
  const cwd = repository()
  const job = [
    put(join(cwd, 'made')),
    bash(`echo x > ${cwd}/made`),
    bash(`cd ${cwd} && node -e 'fs.writeFileSync("made", "")'`),
    bash(`cp list.txt ${cwd}/made`),
    () => put(join(t.topOf('first'), 'made')),
  ]
  const t = await isolating({ first: [put('a')], job }, { cwd, home: tempFolder() })
  await t.say(isolated('first'))
  expect((await t.say(isolated('job'))).text).toContain('nothing to merge')
  expect(t.results('job').map(({ text }) => text)).toEqual(
    job.map(() => expect.stringContaining('only its own work tree')),
  )
  expect(treesIn(cwd)).toEqual([t.topOf('first')])
})

test('a merge asks with its diff, is refused whole for a denied file, and can leave that out', async () => {
  const cwd = repository()
  const job = [edit('list.txt', 'two', 'TWO'), put('src/locked.ts')]
  const first = await isolating({ job }, { cwd })
  await first.say(isolated('job'))
  await first.session.close()
  expect(first.ofType('diagnostic')).toMatchObject([{ code: 'worktree_kept' }])

  const t = await isolating(
    {},
    { cwd, permissions: { deny: ['Edit(src/locked.ts)'] }, opened: { interactive: true } },
  )
  approve(t.session, 'once')
  expect((await t.say(call('Merge', {}))).text).toMatch(
    /do-job-\w+ \("Do job", from another session\): 2 files/,
  )
  expect((await t.merge('job', { preview: true })).text).toContain('-two\n+TWO')
  expect([(await t.merge('job')).status, t.read('list.txt')]).toEqual(['denied', lines])
  expect((await t.merge('job', { except: ['typo'] })).text).toContain('has not changed')
  expect((await t.merge('job', { except: ['src/'] })).text).toMatch(
    /NOT merged.*locked\.ts.*Merged:\nchanged "list.txt"/s,
  )
  expect(t.ofType('approval.requested')).toMatchObject([
    {
      asks: [
        {
          operation: {
            kind: 'edit',
            path: join(cwd, 'list.txt'),
            diff: expect.stringContaining('+TWO'),
          },
        },
      ],
    },
  ])
  expect((await t.session.send('/worktrees')).text).toContain('1 file is not merged')
  await t.session.send(`/worktrees discard ${t.nameOf('job')}`)
  expect(treesIn(cwd)).toEqual([])
})

test('a file that changes while the question waits is not overwritten', async () => {
  const t = await isolating(
    { job: [edit('list.txt', 'two', 'TWO')] },
    { opened: { interactive: true } },
  )
  await t.say(isolated('job'))
  await t.session.call('mode.set', { mode: 'default' })
  t.session.on(({ type }) => type === 'approval.requested' && t.save('list.txt', 'mine\n'))
  approve(t.session, 'once')
  expect([(await t.merge('job')).text, t.read('list.txt')]).toEqual([
    expect.stringContaining('Merge again'),
    'mine\n',
  ])
})

test('conflicts are shown, and neither side is lost', async () => {
  const cwd = repository({ 'a.bin': '\0a', 'kept.md': 'a\n', 'folder/x': 'x', 'run.sh': 'true\n' })
  const job = [
    edit('list.txt', 'two', 'theirs'),
    bash(
      "printf '\\0b' > a.bin; printf '\\0n' > new.bin; rm -r kept.md folder; echo f > folder; echo b > README.md; chmod +x run.sh; ln -s list.txt link",
    ),
  ]
  const t = await isolating({ job }, { cwd })
  await t.say(isolated('job'))
  t.save('list.txt', lines.replace('two', 'ours'))
  t.save('a.bin', '\0c')
  t.save('kept.md', 'c\n')
  rmSync(join(cwd, 'README.md'))
  const { text } = await t.merge('job')
  expect(text).toMatch(
    /^CONFLICTS in "list.txt".*\n2\t<<<<<<< project\n3\tours\n4\t=======\n5\ttheirs\n/s,
  )
  expect(t.read('list.txt')).toMatch(
    /^one\n<<<<<<< project\nours\n=======\ntheirs\n>>>>>>> do-job-\w+\nthree/,
  )
  for (const path of ['a.bin', 'kept.md', 'README.md', 'link'])
    expect(text).toContain(`"${path}": `)
  expect(['a.bin', 'kept.md', 'new.bin'].map(t.read)).toEqual(['\0c', 'c\n', '\0n'])
  expect(statSync(join(cwd, 'run.sh')).mode & 0o100).toBe(0o100)

  t.save('list.txt', 'resolved\n')
  await t.merge('job')
  expect([t.read('list.txt'), t.read('folder')]).toEqual(['resolved\n', 'f\n'])
  await t.session.close()
  expect(readFileSync(join(t.topOf('job'), 'a.bin'), 'utf8')).toBe('\0b')
})

test('a rewind takes a merge back and leaves the tree, which can be merged again after other edits', async () => {
  const t = await isolating({
    job: [edit('list.txt', 'two', 'TWO'), put('b.ts'), bash('chmod +x src/a.ts')],
  })
  await t.say(isolated('job'))
  await t.merge('job')
  const [{ id, files }] = await t.session.call('checkpoint.list')
  expect(files).toEqual([])
  expect(await t.session.call('checkpoint.rewind', { id, what: 'both' })).toMatchObject({
    status: 'done',
    cannotUndo: [],
  })
  expect([t.read('list.txt'), existsSync(join(t.cwd, 'b.ts'))]).toEqual([lines, false])
  expect((await t.session.send('/worktrees')).text).toContain('3 files are not merged')
  t.save('list.txt', `${lines}eight\n`)
  await t.session.send(`/worktrees merge ${t.nameOf('job')}`)
  expect([t.read('list.txt'), t.read('b.ts')]).toEqual([
    `${lines.replace('two', 'TWO')}eight\n`,
    'new\n',
  ])
})

test('a tree is not merged while its agent works, and outlives an interrupt and a resume', async () => {
  const [home, reached] = [tempFolder(), deferred()]
  const job = [
    put('b.ts'),
    () => {
      reached.resolve()
      return never()
    },
  ]
  const first = await isolating({ job }, { home })
  await first.say(isolated('job', { run_in_background: true }))
  await reached.promise
  expect((await first.merge('job')).text).toContain('still works')
  await first.engine.close()

  const t = await isolating({}, { home, cwd: first.cwd, opened: { id: first.session.id } })
  await t.merge('job')
  await t.session.close()
  expect([t.read('b.ts'), treesIn(t.cwd)]).toEqual(['new\n', []])
})

test.each([
  ['an ignored file', 'echo x > notes.log', '"notes.log"'],
  ['a repository', 'git init -q inner', '"inner/"'],
  [
    'a commit that it left',
    'touch x; git add x; git -c user.name=a -c user.email=a@b commit -qm x; git reset -q --hard HEAD~',
    '"commit ',
  ],
])('a tree that holds only %s is kept', async (_, command, named) => {
  const t = await isolating({ job: [bash(`mkdir node_modules; touch node_modules/x; ${command}`)] })
  const { text } = await t.say(isolated('job'))
  expect([text.includes(named), text.includes('node_modules')]).toEqual([true, false])
  await t.session.close()
  expect(treesIn(t.cwd)).toHaveLength(1)
})

test('an agent file asks for it, also in a subfolder of a repository with no commit', async () => {
  const top = project({
    'src/.claude/agents/apart.md': '---\ndescription: x\nisolation: worktree\n---\nWork.',
  })
  git(top, 'init', '-q')
  const t = await isolating(
    { job: [edit('a.ts', 'a', 'b')] },
    { cwd: join(top, 'src'), permissions: { allow: ['Edit(./a.ts)'] }, opened: { trusted: true } },
  )
  await t.say(delegate('job', { subagent_type: 'apart' }))
  expect(t.read('a.ts')).toBe('a\n')
  await t.merge('job')
  expect(t.read('a.ts')).toBe('b\n')
})

test.each([
  ['is not in a git repository', () => ({ cwd: project() })],
  ['Plan mode', () => ({ permissions: { mode: 'plan' } })],
  ['Add worktrees()', () => ({ worktrees: false })],
])('it does not start unisolated: %s', async (why, options) => {
  const t = await isolating({}, options())
  expect(await t.say(isolated('job'))).toMatchObject({
    status: 'error',
    text: expect.stringContaining(why),
  })
  expect(t.ofType('subagent.started')).toEqual([])
})

test('work comes back from a tree whose link to git is gone, and in which a folder became a link', async () => {
  const t = await isolating({ job: [bash('mv src lib; ln -s lib src; rm .git')] })
  await t.say(isolated('job'))
  expect((await t.merge('job')).text).toMatch(/"src": It is, or was, a link.*added "lib\/a.ts"/s)
  expect(t.read('lib/a.ts')).toBe('a\n')
})

test('an isolated agent recalls its own edits, and nobody a preview of what is since denied', async () => {
  const recall = id => call('Recall', { id })
  const job = [edit('list.txt', 'two', 'TWO'), () => recall(t.results('job')[0].callId)]
  const [home, cwd] = [tempFolder(), repository()]
  const t = await isolating({ job }, { home, cwd })
  await t.say(isolated('job'))
  expect(t.results('job').map(({ status }) => status)).toEqual(['ok', 'ok'])
  const { callId } = await t.merge('job', { preview: true })
  expect((await t.say(recall(callId))).text).toContain('+TWO')
  await t.engine.close()
  const later = await isolating(
    {},
    { home, cwd, permissions: { deny: ['Read(list.txt)'] }, opened: { id: t.session.id } },
  )
  expect((await later.say(recall(callId))).text).not.toContain('TWO')
})

test('a tree is kept while its conflict markers are in the project', async () => {
  const t = await isolating({ job: [put('b.ts')] })
  await t.say(isolated('job'))
  t.save('b.ts', 'mine\n')
  await t.merge('job')
  await t.session.close()
  expect(t.ofType('diagnostic')).toMatchObject([
    { message: expect.stringContaining('not resolved') },
  ])
  expect(treesIn(t.cwd)).toHaveLength(1)
})

test('an agent goes on in its tree, and from the project as it is once its work is merged', async () => {
  const job = [put('b.ts'), 'One.', put('c.ts'), 'Two.', bash('cat list.txt c.ts'), 'Three.']
  const t = await isolating({ job })
  const goOn = () =>
    t.say(call('Agent', { description: 'More', resume: 'Do job', prompt: 'Go on' }))
  await t.say(isolated('job'))
  expect((await goOn()).text).toContain('added "b.ts"\nadded "c.ts"')
  await t.merge('job')
  t.save('list.txt', 'later\n')
  expect((await goOn()).text).toContain('nothing to merge')
  expect(t.results('job').at(-1).text).toContain('later\nnew\n')
})

describe('a rewind leaves the work to be merged again', () => {
  const rewind = async ({ session }, at) => {
    const { id } = (await session.call('checkpoint.list')).at(at)
    expect(await session.call('checkpoint.rewind', { id })).toMatchObject({ status: 'done' })
  }
  const two = edit('list.txt', 'two', 'TWO')
  const merged = lines.replace('two', 'TWO')

  test('of two trees that changed one file', async () => {
    const t = await isolating({ a: [two], b: [edit('list.txt', 'six', 'SIX')] })
    await t.say(batch(isolated('a'), isolated('b')))
    await t.merge('a')
    await t.merge('b')
    await rewind(t, -2)
    await t.merge('b')
    expect(t.read('list.txt')).toBe(lines.replace('six', 'SIX'))
    await t.session.close()
    expect(treesIn(t.cwd)).toEqual([t.topOf('a')])
  })

  test('after its tree was removed, also once that session is gone', async () => {
    const home = tempFolder()
    const first = await isolating({ job: [two, put('b.ts'), bash('rm src/a.ts')] }, { home })
    const { cwd } = first
    await first.say(isolated('job'))
    await first.merge('job')
    await first.engine.close()
    expect(treesIn(cwd)).toEqual([])

    const resumed = await isolating({}, { home, cwd, opened: { id: first.session.id } })
    await rewind(resumed, -1)
    resumed.save('list.txt', `${lines}eight\n`)
    await resumed.engine.close()
    rmSync(join(home, 'sessions'), { recursive: true })

    const t = await isolating({}, { home, cwd })
    await t.merge('job')
    expect([t.read('list.txt'), t.read('b.ts')]).toEqual([`${merged}eight\n`, 'new\n'])
    await t.session.close()
    expect([treesIn(cwd), existsSync(join(cwd, 'src/a.ts'))]).toEqual([[], false])
  })

  test('after its agent went on in a fresh tree', async () => {
    const t = await isolating({ job: [two, 'One.', 'Two.'] })
    await t.say(isolated('job'))
    await t.merge('job')
    await t.say(call('Agent', { description: 'More', resume: 'Do job', prompt: 'Go on' }))
    await rewind(t, -2)
    expect((await t.session.send('/worktrees')).text).toContain('1 file is not merged')
    await t.merge('job')
    expect(t.read('list.txt')).toBe(merged)
  })

  test('but not if it takes back only a later edit', async () => {
    const t = await isolating({ job: [two] })
    await t.say(isolated('job'))
    t.save('list.txt', `${lines}eight\n`)
    await t.merge('job')
    await t.say(bash('echo nine >> list.txt'))
    await rewind(t, -1)
    await t.session.close()
    expect(treesIn(t.cwd)).toEqual([])
  })
})

test.each([
  ['a home', () => ({ home: tempFolder() })],
  ['no home', () => ({})],
])('work is merged after the project was moved and git pruned it, with %s', async (_, where) => {
  const [options, cwd] = [where(), repository()]
  writeFileSync(join(cwd, 'list.txt'), `${lines}eight\n`)
  git(cwd, 'add', 'list.txt')
  const first = await isolating({ job: [edit('list.txt', 'two', 'TWO')] }, { ...options, cwd })
  await first.say(isolated('job'))
  const name = first.nameOf('job')
  await first.engine.close()
  first.save('list.txt', `${lines}eight\nnine\n`)
  git(cwd, 'commit', '-qam', 'Second')
  git(cwd, 'prune')
  renameSync(cwd, `${cwd}-moved`)

  const other = await isolating({}, options)
  expect((await other.session.send('/worktrees')).text).toContain('no work trees')
  const t = await isolating({}, { ...options, cwd: `${cwd}-moved` })
  expect((await t.say(call('Merge', { worktree: name }))).text).toBe('Merged:\nchanged "list.txt"')
  expect(t.read('list.txt')).toBe(`${lines.replace('two', 'TWO')}eight\nnine\n`)
  await t.session.close()
  expect(treesIn(t.cwd)).toEqual([])
})

test('another session neither merges nor discards a tree until its agent has stopped', async () => {
  const reached = deferred()
  const wait = () => {
    reached.resolve()
    return never()
  }
  const first = await isolating({ job: [put('b.ts'), wait] })
  await first.say(isolated('job', { run_in_background: true }))
  await reached.promise
  const t = await isolating({}, { cwd: first.cwd })
  expect((await t.merge('job')).text).toContain('still works')
  expect((await t.session.send(`/worktrees discard ${t.nameOf('job')}`)).error).toMatchObject({
    code: 'worktree_busy',
  })
  expect((await t.session.send('/worktrees')).text).toContain('an agent works in it')

  const hold = `${t.topOf('job')}.state/hold-v1`
  await first.session.close()
  expect(existsSync(hold)).toBe(false)
  const [machine] = ownerTag().split('_')
  const other = spawn('sleep', ['60'])
  onTestFinished(() => void other.kill())
  const heldBy = async (owner, time) => {
    writeFileSync(hold, `${owner} id ${time}`)
    return (await t.session.send('/worktrees')).text.includes('an agent works in it')
  }
  const started = ifPossible(() => readFileSync(`/proc/${other.pid}/stat`, 'utf8').split(' ')[21])
  const owner = `${machine}_${other.pid}_${started ?? ''}`
  expect(await heldBy('elsewhere_1_1', Date.now())).toBe(true)
  expect(await heldBy('elsewhere_1_1', Date.now() - 31_000)).toBe(false)
  expect(await heldBy(owner, 0)).toBe(true)
  other.kill()
  await once(other, 'exit')
  expect(await heldBy(owner, Date.now())).toBe(false)
  expect((await t.merge('job')).status).toBe('ok')
})

test.each([
  ['git reset -q --hard', 'git clean -qfd'],
  ['git checkout -q .', 'git status'],
  ['git -c user.name=a -c user.email=a@b stash -qu', 'git stash drop'],
])("an agent's %s undoes only its own work", async (undo, then) => {
  const cwd = repository({
    '.gitattributes': '*.big filter=x\n*.bat text eol=crlf\n',
    ...{ 'gone.md': 'x', 'local.ini': 'a\n', 'run.bat': 'a\r\n', 'was-file': 'x' },
  })
  git(cwd, 'config', 'filter.x.clean', 'tr a-z A-Z')
  git(cwd, 'config', 'filter.x.smudge', 'tr A-Z a-z')
  for (const name of ['same.big', 'changed.big']) {
    writeFileSync(join(cwd, name), 'old\n')
    utimesSync(join(cwd, name), 1, 1)
  }
  git(cwd, 'add', '*.big')
  git(cwd, 'update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},module`)
  git(cwd, 'commit', '-qm', 'Second')
  git(cwd, 'update-index', '--skip-worktree', 'local.ini')
  for (const name of ['gone.md', 'was-file']) rmSync(join(cwd, name))
  for (const name of ['module', 'was-file']) mkdirSync(join(cwd, name))
  const mine = ['README.md', 'changed.big', 'local.ini', 'new.big', 'new.md', 'was-file/a']
  for (const name of mine) writeFileSync(join(cwd, name), 'mine\n')
  git(cwd, 'add', 'README.md')

  const job = [
    bash('git show --format= --name-only'),
    bash(`echo x | tee list.txt README.md changed.big; ${undo}; ${then}; echo more >> README.md`),
  ]
  const t = await isolating({ job }, { cwd })
  await t.say(isolated('job'))
  expect(t.results('job')[0].text.split('\n').slice(0, -1)).toEqual(
    [...mine, 'gone.md', 'was-file'].sort(),
  )
  expect((await t.merge('job')).text).toBe('Merged:\nchanged "README.md"')
  expect(t.read('README.md')).toBe('mine\nmore\n')
})

test.each([
  ['git reset -q --hard main', ['README.md', 'gone.md', 'new.md']],
  ['git checkout -q main -- .', ['README.md', 'gone.md']],
  ['git -c user.name=a -c user.email=a@b revert -n HEAD', ['README.md', 'gone.md', 'new.md']],
  ['git switch -qc fix main', ['README.md', 'gone.md', 'new.md']],
  ['git reset -q main', []],
])("an agent's %s leaves the user's uncommitted work in the project", async (move, named) => {
  const cwd = repository({ 'gone.md': 'x' })
  const mine = { 'README.md': 'mine\n', 'new.md': 'mine\n', 'list.txt': `${lines}eight\n` }
  for (const [path, text] of Object.entries(mine)) writeFileSync(join(cwd, path), text)
  rmSync(join(cwd, 'gone.md'))
  const t = await isolating({ job: [bash(`${move} && perl -pi -e s/two/TWO/ list.txt`)] }, { cwd })
  expect((await t.say(isolated('job'))).text).not.toContain('"commit ')
  const { text } = await t.merge('job')
  expect([...text.matchAll(/"(.*)": It only undoes/g)].map(([, path]) => path)).toEqual(named)
  expect([...Object.keys(mine).map(t.read), existsSync(join(cwd, 'gone.md'))]).toEqual([
    ...Object.values(mine).map(each => each.replace('two', 'TWO')),
    false,
  ])
})

test.each(['\n', '\r\n'])(
  'work that a file has lost unseen by git is a conflict, with line ends %j',
  async end => {
    const cwd = repository()
    git(cwd, 'config', 'core.autocrlf', String(end !== '\n'))
    const job = [bash('git restore -s main . && perl -pi -e s/two/TWO/ list.txt')]
    const t = await isolating({ job }, { cwd })
    t.save('list.txt', `${lines}eight\n`.replaceAll('\n', end))
    t.save('README.md', `mine${end}`)
    await t.say(isolated('job'))
    expect((await t.merge('job')).text).toMatch(/^CONFLICTS in "list.txt".*"README.md": It only/s)
    expect(t.read('list.txt')).toMatch(/TWO.*eight/s)
  },
)

test('an agent can rewrite and take out lines that were not committed', async () => {
  const job = [bash("printf 'ONE\\n' > list.txt; echo better > new.md")]
  const t = await isolating({ job })
  t.save('list.txt', `debug\n${lines}`)
  t.save('new.md', 'draft\n')
  await t.say(isolated('job'))
  await t.merge('job')
  expect(['list.txt', 'new.md'].map(t.read)).toEqual(['ONE\n', 'better\n'])
})

test('what a crash leaves of a tree that was being made is cleared away', async () => {
  const cwd = repository()
  const crashed = join(tempFolder(), 'crashed')
  // The repository as it is at the moment when the tree's first file is about to be written.
  const bin = tempFolder()
  const copying = `case " $* " in *" checkout-index "*) cp -a ${cwd} ${crashed};; esac`
  writeFileSync(
    join(bin, 'git'),
    `#!/bin/sh\n${copying}\nPATH='${process.env.PATH}' exec git "$@"`,
    {
      mode: 0o755,
    },
  )
  const workspace = { env: { PATH: `${bin}:${process.env.PATH}` } }
  const first = await isolating({}, { cwd, workspace })
  await first.say(isolated('job'))
  await first.engine.close()
  rmSync(cwd, { recursive: true })
  renameSync(crashed, cwd)
  const [top] = treesIn(cwd)
  expect(existsSync(top)).toBe(true)

  const t = await isolating({}, { cwd })
  expect((await t.session.send('/worktrees')).text).toContain('no work trees')
  expect([treesIn(cwd), readdirSync(dirname(top))]).toEqual([[], []])
})

test("command hooks run in the agent's tree, with the project's own scripts", async () => {
  const cwd = repository({ '.gitignore': 'local/\n', 'local/tidy.sh': 'echo tidy >> list.txt' })
  const hooks = {
    PostToolUse: [{ matcher: 'Edit', hooks: [{ type: 'command', command: 'sh local/tidy.sh' }] }],
  }
  const t = await isolating(
    { job: [edit('list.txt', 'two', 'TWO')] },
    { cwd, 'command-hooks': { hooks } },
  )
  await t.say(isolated('job'))
  expect(t.read('list.txt')).toBe(lines)
  await t.merge('job')
  expect(t.read('list.txt')).toBe(`${lines.replace('two', 'TWO')}tidy\n`)
})
