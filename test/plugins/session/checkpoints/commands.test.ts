import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { inflateSync } from 'node:zlib'
import { textOf } from 'taploop'
import { Checkpoints, fileStore, forkSession, storePlugin, toolPlugin } from 'taploop/plugins'
import { call, resultsOf } from 'taploop/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { tempFolder } from '../../../support/fixtures.ts'
import { bash, edit, kinds, project, put, reasons, withDisk, write } from './setup.ts'

/** All in a folder: each name with its mode, and its bytes or target. */
function treeOf(folder, prefix = '') {
  return fs.readdirSync(folder).flatMap(name => {
    const path = join(folder, name)
    const stats = fs.lstatSync(path)
    const line = `${prefix}${name} ${stats.mode.toString(8)}`
    if (stats.isDirectory()) return [line, ...treeOf(path, `${prefix}${name}/`)]
    return `${line} ${stats.isFile() ? fs.readFileSync(path, 'latin1') : fs.readlinkSync(path)}`
  })
}

const names = ({ cwd }, files) => files.map(({ path }) => path.slice(cwd.length + 1))
const sh = (cwd, line) => execFileSync('bash', ['-ec', line], { cwd, encoding: 'utf8' })
const files = { 'a.go': 'one\n', 'd/b': 'b\n', 'd/e/c': 'c\n' }

test('a copy that sed has changed is in /diff, goes with /rewind, and the model is told', async () => {
  const { turn, session, onDisk, at } = await project(files)
  await turn(
    'Go',
    bash('cp a.go b.go && sed -i s/one/two/ b.go && chmod 755 a.go; ln -s d l; rm d/b'),
  )
  const { text } = await session.send('/diff')
  expect(text).toContain(`+++ b.go\n@@ -0,0 +1,1 @@\n+two`)
  expect(text).toMatch(/^old mode 6\d\d\nnew mode 755$/m)
  expect(text).toContain(`--- d/b\n+++ /dev/null`)
  expect(text).toContain('+symbolic link to d')
  expect((await session.send('/rewind 1')).text).toContain('remove "b.go"')
  expect(onDisk('b.go')).toBeUndefined()
  const [note, ...more] = session.messages.map(textOf)
  expect(note).toContain(`removed ${JSON.stringify(at('b.go'))}`)
  expect(note).toMatch(/Not undone:\nAnything that commands did to ignored files.*"cp a.go/)
  expect(more).toEqual([])
})

test.each([
  'rm -r d a.go link',
  'mv d moved; mv a.go moved/e/',
  'mkdir -p x/y/z empty; touch x/y/z/f; rmdir void',
  'printf eno >tmp; cat tmp >a.go; echo >>a.go; touch -r d/b a.go',
  'chmod 700 d; chmod 444 a.go; cp a.go copy; chmod +x d/b',
  'ln -sfn d link; ln -s nowhere dangling; ln -sf ../a.go d/b',
  'rm link; cp a.go link',
  'rm a.go; mkdir a.go; touch a.go/in; rm -r d; touch d',
  'mv d other; ln -s other d',
  'rm link; mkdir link; touch link/in',
  'mv a.go v && echo more >>v',
  'ln -f a.go d/b',
  'ln -f d/b a.go; echo more >>a.go',
  'ln a.go zzz; echo more | tee -a zz*',
  'head -c 100000 /dev/urandom >d/b; touch "two words" $\'new\\nline\'',
])('a rewind takes back %j, after a resume too, and can be undone', async line => {
  const preset = { home: tempFolder() }
  const first = await project(files, { preset })
  const { cwd } = first
  sh(cwd, 'ln -s a.go link; mkdir void')
  const before = treeOf(cwd)
  const id = await first.turn('Go', bash(line))
  const after = treeOf(cwd)
  expect(after).not.toEqual(before)
  await first.engine.close()

  const { rewind } = await project({}, { preset, cwd })
  const outcome = await rewind(id)
  expect(outcome).toMatchObject({ status: 'done', conflicts: [] })
  expect(outcome.cannotUndo.at(-1)).toMatchObject({ kind: 'command', recorded: true })
  expect(treeOf(cwd)).toEqual(before)
  expect(await rewind(outcome.undo)).toMatchObject({ status: 'done', conflicts: [] })
  expect(treeOf(cwd)).toEqual(after)
})

test('the folders that were made for a file go with it, and a pipe is no conflict', async () => {
  const { turn, rewind, cwd } = await project()
  await rewind(await turn('Go', write('n/e/w', 'a'), bash('mv n m; mkfifo p'), write('o/f', 'a')))
  expect(fs.readdirSync(cwd)).toEqual(['p'])
})

describe('a hard link', () => {
  test('that a command has made goes without a change to the file outside', async () => {
    const outside = tempFolder({ open: 'open', closed: 'closed' })
    sh(outside, 'chmod 444 closed')
    const { turn, rewind, cwd } = await project(files)
    const before = [treeOf(cwd), treeOf(outside)]
    const id = await turn('Go', bash(`ln -f ${outside}/open a.go; ln ${outside}/closed new`))
    await rewind(id, { force: true })
    expect([treeOf(cwd), treeOf(outside)]).toEqual(before)
  })

  test.each(['cp b TWIN', "sh -c 'cat b >TWIN'"])(
    'outside shows what %s writes, though no watch does',
    async line => {
      const { turn, rewind, cwd, onDisk } = await project({ 'd/a': 'old', b: 'new' })
      const twin = join(tempFolder(), 'twin')
      await turn('One', bash('touch one'))
      sh(cwd, `ln d/a ${twin}`)
      await rewind(await turn('Two', bash(line.replace('TWIN', twin))), { force: true })
      expect(onDisk('d/a')).toBe('old')
    },
  )

  test('that was there before stays one', async () => {
    const { turn, rewind, cwd, at, onDisk } = await project(files)
    sh(cwd, 'ln a.go twin')
    await rewind(await turn('Go', bash('echo more | tee -a twin a.go')))
    expect([onDisk('a.go'), fs.statSync(at('twin')).nlink]).toEqual(['one\n', 2])
  })
})

test('the files of a read-only folder go back for a user whom its mode binds', async () => {
  // Root, who may run this, is bound by no mode.
  const bound =
    change =>
    (path, ...rest) => {
      if (!(fs.statSync(dirname(path)).mode & 0o200)) throw new Error(`No access to ${path}`)
      return change(path, ...rest)
    }
  const plugins = [
    withDisk(disk => ({ ...disk, unlink: bound(disk.unlink), makeLink: bound(disk.makeLink) })),
  ]
  const { turn, rewind, cwd } = await project(files, { plugins })
  sh(cwd, 'ln -s b d/link; chmod 555 d')
  onTestFinished(() => void sh(cwd, 'chmod -R u+w .'))
  const before = treeOf(cwd)
  await rewind(await turn('Go', bash('chmod u+w d; rm -r d; mkdir -p n/e; chmod 555 n')))
  expect(treeOf(cwd)).toEqual(before)
})

test.each([
  ['leaves a job behind', 'true &'],
  ['makes a name that is not UTF-8', "touch $'\\xff'"],
])('a command that %s is not said to be recorded', async (_, line) => {
  const { turn, session } = await project(files)
  await turn('Go', bash(`touch made; ${line}`))
  expect((await session.send('/diff')).text).toMatch(/made\n.*may have changed other files/)
})

test('a rewind names the moved folder in which ignored files stay', async () => {
  const { turn, rewind, at } = await project({ ...files, 'd/e/node_modules/m': 'm' })
  const { cannotUndo } = await rewind(await turn('Go', bash('mv d moved')))
  expect(cannotUndo.filter(({ kind }) => kind === 'not_empty')).toMatchObject([
    { subject: at('moved/e') },
  ])
})

test("a sub-agent's command is the turn's, and one of its files can go back alone", async () => {
  const made = await project(files)
  const task = call('Agent', { description: 'Tidy', prompt: 'Tidy' })
  const id = await made.turn('Go', task, bash('rm -r d'), 'Tidied.')
  expect(names(made, (await made.list())[0].files)).toEqual(['d/b', 'd/e/c'])
  await made.revert(id, 'd/e/c')
  expect([made.onDisk('d/b'), made.onDisk('d/e/c')]).toEqual([undefined, 'c\n'])
})

describe("the person's edits", () => {
  test('between commands are not listed, and stay', async () => {
    const made = await project(files)
    const { turn, save, onDisk } = made
    const id = await turn('One', bash('touch one'))
    save('mine', 'mine')
    save('a.go', 'mine\n')
    await turn('Two', bash('sed -i s/mine/ours/ a.go'))
    save('d/b')
    expect((await made.list()).map(each => names(made, each.files))).toEqual([['one'], ['a.go']])
    expect((await made.rewind(id)).status).toBe('done')
    expect(['mine', 'a.go', 'd/b'].map(name => onDisk(name))).toEqual(['mine', 'mine\n', undefined])
  })

  test("to a command's file are a conflict, also under a later command", async () => {
    const { turn, save, rewind } = await project(files)
    const id = await turn('One', bash('cp a.go b.go'))
    save('b.go', 'mine\n')
    expect(reasons(await rewind(id))).toEqual(['changed'])
    await turn('Two', bash('sed -i s/mine/ours/ b.go'))
    expect(reasons(await rewind(id))).toEqual(['changed'])
  })

  /** A turn in whose command, of `before` + `after` ms, the person saves d/b. */
  async function savedDuring(line, before, after) {
    const [pipes, now] = [tempFolder(), Date.now()]
    sh(pipes, 'mkfifo 1 2')
    let elapsed = 0
    const aged = stats => stats && { ...stats, ctimeMs: saves.get(stats.ctimeMs) ?? now }
    const saves = new Map()
    const inspect =
      disk =>
      async (...args) =>
        (await disk.inspect(...args)).map(aged)
    const plugins = [withDisk(disk => ({ ...disk, inspect: inspect(disk) }))]
    const made = await project(files, { plugins, preset: { checkpoints: { trustedMs: 500 } } })
    const clock = vi.spyOn(Date, 'now').mockImplementation(() => now + elapsed)
    onTestFinished(() => clock.mockRestore())
    const command = line.replace('FIFO', `${pipes}/1`).replace('FIFO', `${pipes}/2`)
    const running = made.turn('Go', bash(command))
    await fs.promises.writeFile(join(pipes, '1'), 'x')
    made.save('d/b', 'mine')
    saves.set(fs.statSync(made.at('d/b')).ctimeMs, now + before)
    elapsed = before + after
    await fs.promises.writeFile(join(pipes, '2'), 'x')
    return { ...made, id: await running }
  }
  const anywhere = 'sh -c "cat FIFO; cat FIFO"'

  test.each([
    ['as a long command starts', anywhere, 1, 600],
    ['as it ends', anywhere, 600, 1],
    ['to a file that a long one has written before', `touch d/b; ${anywhere}`, 600, 600],
    ['to the target of its redirect', `echo a >d/b; ${anywhere}`, 600, 600],
    ['during one that names all it writes', 'tee a.go <FIFO; tee a.go <FIFO', 1, 1],
  ])('%s are a conflict', async (_, line, before, after) => {
    const { id, rewind, onDisk, at } = await savedDuring(line, before, after)
    const { conflicts } = await rewind(id)
    expect(conflicts).toMatchObject([{ path: at('d/b'), reason: 'uncertain' }])
    expect(onDisk('d/b')).toBe('mine')
  })

  test.each([
    ['starts', 1, 600],
    ['ends', 600, 1],
  ])('to the target of a redirect, as a long command %s, are named', async (_, before, after) => {
    const { id, rewind, at } = await savedDuring(`echo a >d/b; ${anywhere}`, before, after)
    expect((await rewind(id)).files).toEqual([
      { path: at('d/b'), action: 'restore', presumed: true },
    ])
  })

  test('during a brief command are named by the rewind, which can be undone', async () => {
    const { session, onDisk } = await savedDuring(`touch made; ${anywhere}`, 100, 100)
    const { text } = await session.send('/rewind 1 files')
    expect(text).toMatch(/remove "made"\n.*If you saved one just then.*\n {2}restore "d\/b"/)
    await session.send(/\/rewind \d files/.exec(text)[0])
    expect(onDisk('d/b')).toBe('mine')
  })

  test.each([
    ['in a folder', 'echo mine >d/e/c'],
    ['in a folder that took the place of another', 'mv d old; cp -r old d; echo mine >d/e/c'],
    ['by way of a hard link', 'echo mine >TWIN'],
    ['among a flood of others', 'mkdir -p f; touch f/{1..9000}; rm f/*; echo mine >d/e/c'],
  ])('%s are there again after the next command is undone', async (_, line) => {
    const { turn, rewind, onDisk, cwd } = await project({ ...files, 'f/f': '' })
    const twin = join(tempFolder(), 'twin')
    if (line.includes('TWIN')) sh(cwd, `ln d/e/c ${twin}`)
    await turn('One', bash('touch one'))
    sh(cwd, line.replace('TWIN', twin))
    await rewind(await turn('Two', bash('rm -r d')))
    expect(onDisk('d/e/c')).toBe('mine\n')
  })

  test('stay in a file whose mode goes back, and keep a new folder', async () => {
    const { turn, save, rewind, onDisk, at } = await project(files)
    const { mode } = fs.statSync(at('a.go'))
    const id = await turn('Go', bash('chmod +x a.go; mkdir new; touch new/made'))
    save('a.go', 'mine')
    save('new/mine', 'mine')
    expect((await rewind(id)).status).toBe('done')
    expect([onDisk('a.go'), fs.statSync(at('a.go')).mode]).toEqual(['mine', mode])
    expect(fs.readdirSync(at('new'))).toEqual(['mine'])
  })
})

describe('a background task', () => {
  /** The task does its work when it is let go, and then says so. */
  async function withTask(work) {
    const pipes = tempFolder()
    sh(pipes, 'mkfifo go done')
    const made = await project({ ...files, script: 'touch generated' })
    const command = `read <${pipes}/go; ${work.replace('DONE', `tee ${pipes}/done </dev/null`)}`
    const id = await made.turn('Go', call('Bash', { command, run_in_background: true }))
    const go = () => fs.promises.writeFile(join(pipes, 'go'), '\n')
    return { ...made, id, go, done: () => fs.promises.readFile(join(pipes, 'done')) }
  }

  test.each([
    ['cp a.go generated', []],
    ['bash script', ['uncertain']],
  ])('that ends after %j is taken back, with the conflicts %j', async (work, conflicts) => {
    const { id, go, model, session, rewind, onDisk } = await withTask(work)
    model.add('Noted.')
    await go()
    await session.call('task.settle')
    expect(onDisk('generated')).toBeDefined()
    const outcome = await rewind(id, { force: true })
    expect(reasons(outcome)).toEqual(conflicts)
    expect(outcome.cannotUndo).toMatchObject([{ kind: 'command', recorded: true }])
    expect(onDisk('generated')).toBeUndefined()
  })

  test("that runs on is not blamed for the person's edits, or for the agent's", async () => {
    const made = await withTask('rm d/b; DONE; sleep 1000')
    const { id, go, done, turn, save, session, rewind, onDisk } = made
    await go()
    await done()
    save('mine', 'mine')
    await turn('More', edit('a.go', 'one', 'two'), write('new/f', 'f'))
    expect((await session.send('/diff 1')).text).toContain(
      '"mine" changed beside a background task',
    )
    const outcome = await rewind(id)
    expect(outcome).toMatchObject({ status: 'done', conflicts: [] })
    expect(kinds(outcome)).toContain('beside_task')
    expect(['mine', 'a.go', 'd/b'].map(name => onDisk(name))).toEqual(['mine', 'one\n', 'b\n'])
    expect(fs.existsSync(made.at('new'))).toBe(false)
  })
})

describe('in a repository', () => {
  test('nothing of git is changed, and no program that it names is run', async () => {
    const cwd = tempFolder({ ...files, '.gitattributes': '* filter=x' })
    const marks = tempFolder()
    sh(
      cwd,
      `git init -q; git config user.name a; git config user.email a@example.com
      git add -A; git commit -qm one; echo x >>d/b; git stash -q; echo y >>d/b; git add d/b
      for key in filter.x.clean filter.x.smudge core.fsmonitor; do git config $key 'touch ${marks}/ran'; done`,
    )
    const before = treeOf(cwd)
    const { turn, rewind } = await project({}, { cwd })
    await rewind(await turn('Go', bash('rm -r d; touch untracked')))
    expect(treeOf(cwd)).toEqual(before)
    expect(fs.readdirSync(marks)).toEqual([])
  })

  test('ignored files are left, by the rules from its top down', async () => {
    const top = tempFolder({
      '.git/info/exclude': '*.tmp',
      '.gitignore': '*.log\nout/',
      'app/.gitignore': '!keep.log',
    })
    const made = await project({}, { cwd: join(top, 'app') })
    const line = 'mkdir out node_modules; touch a.log keep.log a.tmp out/x node_modules/x'
    const id = await made.turn('Go', bash(line))
    expect(names(made, await made.changes(id))).toEqual(['keep.log'])
  })

  test('an ignored file goes back if the line names it', async () => {
    const { turn, rewind, onDisk } = await project({
      '.gitignore': '*.gen',
      'a.gen': 'a',
      'b.gen': 'b',
    })
    await rewind(await turn('Go', bash('sed -i s/a/x/ a.gen && rm b.gen')))
    expect([onDisk('a.gen'), onDisk('b.gen')]).toEqual(['a', 'b'])
  })

  test('a file is neither created nor removed by a change of the rules', async () => {
    const made = await project({ '.gitignore': 'old/', 'old/a': 'a', 'now/b': 'b', 'now/c': 'c' })
    const before = treeOf(made.cwd)
    const id = await made.turn('Go', bash('echo now/ | tee .gitignore; rm now/c'))
    expect(names(made, await made.changes(id))).toEqual(['.gitignore', 'now/c'])
    await made.rewind(id)
    expect(treeOf(made.cwd)).toEqual(before)
  })

  test('a file that was moved out of an ignored folder is removed only by force', async () => {
    const { turn, rewind, at } = await project({ '.gitignore': 'out/', 'out/only': 'only' })
    const { birthtimeMs } = fs.statSync(at('out/only'))
    await vi.waitUntil(() => Date.now() > birthtimeMs + 50)
    expect(reasons(await rewind(await turn('Go', bash('mv out/only .'))))).toEqual(['uncertain'])
  })
})

describe('secrets and denied files', () => {
  const secrets = { '.gitignore': '.env', '.env': 'dummy-1', 'private/a': 'dummy-2', b: 'b' }
  const permissions = { mode: 'bypass', deny: ['Read(private/**)'] }

  test.each([
    ['echo more | tee -a .env priv*/a', []],
    ['cp .env x; cp priv*/a y', []],
    ['true && cat .env >x', []],
    ['mv .env x; mv priv* y', ['mode', 'mode', 'moved', 'moved']],
    ['mv .env x && echo more >>x', ['moved', 'mode']],
  ])('are not stored or shown after %j, and none is lost', async (line, gaps) => {
    const home = tempFolder()
    const made = await project({ ...secrets, script: 'true' }, { preset: { home, permissions } })
    made.save('script', line.replace(/ && .*/, ''))
    const id = await made.turn('Go', bash(`bash script${line.match(/ && .*/) ?? ''}`))
    expect((await made.session.send('/diff')).text).not.toContain('dummy')
    expect(kinds(await made.rewind(id, { force: true }))).toEqual([...gaps, 'command'])
    expect(treeOf(made.cwd).join()).toMatch(/^(?=.*dummy-1)(?=.*dummy-2)/s)
    const stored = (await fileStore(home).read('one')).map(({ data }) => data ?? '').filter(Boolean)
    expect(stored.map(data => inflateSync(Buffer.from(data, 'base64'))).join()).not.toContain(
      'dummy',
    )
  })

  test('go back only until the session closes', async () => {
    const preset = { home: tempFolder() }
    const first = await project(secrets, { preset })
    await first.rewind(await first.turn('Go', bash('sed -i s/1/3/ .env')))
    expect(first.onDisk('.env')).toBe('dummy-1')
    const id = await first.turn('Again', bash('echo more >>.env'))
    await first.engine.close()
    const { rewind } = await project({}, { preset, cwd: first.cwd })
    expect(kinds(await rewind(id))).toEqual(['secret', 'command'])
  })

  test('are not named to the model if they are denied', async () => {
    const made = await project({ ...secrets, script: 'rm b priv*/a' }, { preset: { permissions } })
    await made.rewind(await made.turn('Go', bash('bash script')))
    expect(made.onDisk('private/a')).toBe('dummy-2')
    expect(made.session.messages.map(textOf).join()).toMatch(/^(?!.*private).*restored/s)
  })

  test('one that a command has made goes with a rewind', async () => {
    const { turn, rewind, changes, onDisk } = await project({ '.env.example': 'KEY=' })
    const id = await turn('Go', bash('cp .env.example .env'))
    expect(await changes(id)).toMatchObject([{ change: 'created', omitted: 'secret' }])
    await rewind(id)
    expect(onDisk('.env')).toBeUndefined()
  })
})

describe('large contents', () => {
  const big = randomBytes(200_000)

  test('stay out of the log, are forked with it, and go when it is deleted', async () => {
    const preset = { home: tempFolder() }
    const sessions = join(preset.home, 'sessions')
    const first = await project({ big }, { preset })
    const id = await first.turn('Go', bash('rm big'))
    await first.engine.close()
    expect(fs.statSync(join(sessions, 'one.jsonl')).size).toBeLessThan(30_000)
    const store = fileStore(preset.home)
    await forkSession(store, 'one', { id: 'fork' })
    await store.delete('one')
    expect(fs.readdirSync(sessions).sort()).toEqual(['fork.blobs', 'fork.jsonl'])

    const { rewind, onDisk } = await project({}, { preset, id: 'fork', cwd: first.cwd })
    await rewind(id)
    expect(onDisk('big', null).equals(big)).toBe(true)
  })

  const blobless = storePlugin(() => ({ ...fileStore(tempFolder()), blobs: undefined }))
  test.each([
    ['in memory', {}],
    ['without a store', { preset: { store: false } }],
    ['with a store of logs alone', { plugins: [{ ...blobless, name: 'own', replaces: 'store' }] }],
  ])('go back in an engine %s', async (_, options) => {
    const { turn, rewind, onDisk } = await project({ big }, options)
    await rewind(await turn('Go', bash('rm big')))
    expect(onDisk('big', null).equals(big)).toBe(true)
  })

  test('that commands write leave the room to what a rewind needs', async () => {
    const preset = { checkpoints: { maxSessionBytes: 300_000 } }
    const { turn, rewind, changes, onDisk } = await project({ big }, { preset })
    const id = await turn('Go', bash('head -c 200000 /dev/urandom | tee new >/dev/null'))
    expect(await changes(id)).toMatchObject([{ change: 'created', omitted: 'no_room' }])
    await turn('More', bash('rm big'))
    expect((await rewind(id)).status).toBe('done')
    expect([onDisk('big', null).equals(big), onDisk('new')]).toEqual([true, undefined])
  })
})

test('a command that only reads, or spells out all that it writes, looks at no folder', async () => {
  const list = vi.fn()
  const { turn } = await project(files, { plugins: [withDisk(disk => ({ ...disk, list }))] })
  await turn('Go', bash('ls d && grep -r one . 2>/dev/null'), bash('echo a >b'))
  expect(list).not.toHaveBeenCalled()
})

test("a command's log in a temporary folder is no change", async () => {
  const TMPDIR = tempFolder({ 'logs/old.log': 'old' })
  const preset = { workspace: { env: { TMPDIR, PATH: process.env.PATH } } }
  const made = await project(files, { preset })
  const line = `sh -c 'touch made' >${TMPDIR}/out.txt 2>${TMPDIR}/logs/old.log; echo a >own.log`
  expect(names(made, await made.changes(await made.turn('Go', bash(line))))).toEqual([
    'own.log',
    'made',
  ])
})

test('the files are copied from the first edit on, and the edit does not wait for that', async () => {
  const [reads, copying] = [[], { reached: undefined, letGo: undefined }]
  const reached = new Promise(resolve => Object.assign(copying, { reached: resolve }))
  const held = new Promise(resolve => Object.assign(copying, { letGo: resolve }))
  const read = disk => async (path, maxBytes) => {
    reads.push(path)
    copying.reached()
    await held
    return disk.read(path, maxBytes)
  }
  const plugins = [withDisk(disk => ({ ...disk, read: read(disk) }))]
  const duringPut = () => reached.then(copying.letGo)
  const { turn, rewind, onDisk, at } = await project(files, { plugins, duringPut })
  await rewind(await turn('Go', put('new', 'new'), bash('rm -r d')))
  expect([onDisk('d/b'), onDisk('new')]).toEqual(['b\n', undefined])
  expect(reads).toContain(at('d/b'))
})

describe('canRestore', () => {
  async function answers(paths, options = {}) {
    const asking = toolPlugin({
      name: 'Ask',
      description: 'Asks.',
      inputSchema: { type: 'object' },
      readOnly: true,
      operations: () => [],
      async run(_input, { agent }) {
        const all = await Promise.all(paths.map(path => service.canRestore(made.at(path), agent)))
        return paths.filter((_, index) => all[index]).join(' ') || 'none'
      },
    })
    let service
    const user = {
      name: 'user',
      needs: [Checkpoints],
      apply({ use }) {
        service = use(Checkpoints)
      },
    }
    const contents = {
      ...files,
      '.gitignore': '*.log',
      'logs/a.log': '',
      '.env': '',
      '.git/HEAD': '',
    }
    const made = await project(
      { ...contents, big: 'x'.repeat(200), 'node_modules/a': '' },
      { ...options, plugins: [asking, user, ...(options.plugins ?? [])] },
    )
    sh(made.cwd, 'ln -s .. out')
    await made.turn('Go', call('Ask'))
    return { ...made, restorable: textOf(resultsOf(made.session)[0]) }
  }

  test('is true of what is kept and of nothing, and false of the rest', async () => {
    const kept = 'a.go d out missing d/missing/deep'
    const rest =
      '. logs logs/a.log .env big .git .git/HEAD node_modules ../missing out/missing out/'
    const preset = { checkpoints: { maxFileBytes: 100 } }
    expect((await answers(`${kept} ${rest}`.split(' '), { preset })).restorable).toBe(kept)
  })

  test.each([
    ['the session has no room', { preset: { checkpoints: { maxSessionBytes: 10 } } }],
    ['the copy has no room', { preset: { checkpoints: { maxCopiedBytes: 0 } } }],
    ['the workspace has too many files', { preset: { checkpoints: { maxWatchedFiles: 3 } } }],
    ['the workspace cannot be watched', { plugins: [withDisk(() => undefined)] }],
  ])('is false, and a rewind says what stays, if %s', async (_, options) => {
    const { restorable, turn, rewind, onDisk } = await answers(['a.go'], options)
    expect(restorable).toBe('none')
    const { cannotUndo } = await rewind(await turn('More', bash('rm a.g*')))
    expect(onDisk('a.go')).toBeUndefined()
    expect(cannotUndo[0].message).toMatch(/room .* was used up|may have changed other files/)
  })
})
