import { spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { createServer } from 'node:net'
import { dirname, join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'
import { commitAll, git } from '../../support/programs.ts'
import { developer, homeWith, marker } from './developer.ts'
import { processesAround } from './tenant.ts'

const read = (...names) => readFileSync(join(...names), 'utf8')
/** A script that prints those of some commands that succeed. */
const succeeding = commands =>
  commands
    .map((each, at) => `if (${each}) >/dev/null 2>&1; then echo "succeeded: ${at}"; fi`)
    .join('\n')

describe('a script that passes unasked', () => {
  test('reads no secret, no denied path and nothing else of the home folder', async () => {
    const secrets = [
      'project/.env',
      'project/deep/er/server.key',
      'project/private/plan.txt',
      'project/notes.secret',
      'project/asked.txt',
      '.ssh/id_rsa',
      '.aws/credentials',
      '.cargo/credentials.toml',
      '.taploop/keys.json',
      'other/notes.txt',
      '.nvm/denied/file',
      'bin/.env',
    ]
    const home = homeWith(Object.fromEntries(secrets.map(name => [name, marker])))
    symlinkSync(join(home, '.ssh/id_rsa'), join(home, 'project/link'))
    const permissions = {
      deny: ['Read(./private/**)', 'Read(*.secret)', 'Read(~/.nvm/denied)'],
      ask: ['Read(./asked.txt)'],
    }
    const { script, asked } = await developer(home, {
      permissions,
      env: { PATH: `${home}/bin:/usr/bin:/bin` },
    })
    const { text } = await script(`cat README.md link ${secrets.map(name => `~/${name}`).join(' ')}
      cat /proc/*/root$PWD/.env; ls private; grep -r dummy ~ ${tempFolder({ note: marker })}; umount .env; cat .env`)
    expect(text).toContain('A project.')
    expect(text).not.toContain(marker)
    expect(text).toMatch(/hides secrets and denied paths \(.*private/)
    expect(text).toContain(`so not ${home}/.ssh/id_rsa`)
    expect(asked).toEqual([])
  })

  test('reads no secret that appears later, also beside a job that still runs', async () => {
    const home = homeWith({ 'project/.npmrc': 'fund=false\n', 'project/config/a.txt': 'a' })
    const { printed, run, root } = await developer(home)
    await printed('sleep 600 >/dev/null 2>&1 &')
    await printed('true')
    writeFileSync(join(root, 'config/.env'), marker)
    writeFileSync(join(root, '.npmrc'), `fund=false\n//registry.example/:_authToken=${marker}\n`)
    const { text } = await run('Bash', { command: 'grep -r . . /proc/*/cwd/config/.env' })
    expect(text).toContain('fund=false')
    expect(text).not.toContain(marker)
    expect(read(root, 'config/.env')).toBe(marker)
  })

  test('cannot move a denied path from under its rule, and still moves its neighbours', async () => {
    const home = homeWith({
      'project/a/b/closed.txt': marker,
      'project/a/b/open.txt': 'open',
      'project/c/.env': marker,
    })
    const { printed, script, root } = await developer(commitAll(join(home, 'project')) && home, {
      permissions: { deny: ['Read(./a/b/closed.txt)'] },
    })
    expect(
      await printed(
        succeeding([
          'mv a z',
          'mv a/b a/z',
          'mv a/b/closed.txt x',
          'ln a/b/closed.txt y',
          'mv ~ $HOME.moved',
        ]),
      ),
    ).toBe('')
    await printed('git mv a/b/open.txt open.txt; chmod 111 c')
    expect((await script('cat c/.env c.*/.env')).text).not.toContain(marker)
    for (const name of readdirSync(root))
      if (name.startsWith('c')) chmodSync(join(root, name), 0o755)
  })

  test('makes nothing in a folder that an Edit rule denies, and is told of other new matches', async () => {
    const deny = ['Edit(migrations/**)', 'Edit(db/seeds/**)', 'Edit(*.lock)', 'Edit(*.pem)']
    const home = homeWith({ 'project/old.lock': 'old' })
    const { script, printed, root } = await developer(home, { permissions: { deny } })
    const { text } = await script(`mkdir -p migrations db/seeds node_modules/a
      touch migrations/1.sql db/seeds/1.sql db/new.lock db/free node_modules/a/yarn.lock key.pem`)
    expect(text).toMatch(/cannot change or move .*\(migrations\)/)
    expect(text).toContain('db/seeds appeared while')
    expect(text).toContain('db/new.lock appeared while')
    expect(text).not.toMatch(/(free|yarn.lock) appeared/)
    await printed('true')
    expect(existsSync(join(root, 'migrations'))).toBe(false)
  })

  test('moves nothing under an Edit rule, and tells once of what appears beside a job', async () => {
    const permissions = { deny: ['Edit(migrations/**)', 'Edit(*.lock)'], ask: ['Edit(docs/**)'] }
    const { run, printed, root, answers, warnings } = await developer(homeWith(), { permissions })
    answers.push('once')
    await run('Bash', { command: 'mkdir docs && touch docs/a.md' })
    await run('Bash', { command: 'sleep 600', run_in_background: true })
    const theirs = ['migrations/1.sql', 'a.lock'].map(path => join(root, path))
    for (const path of theirs) writeFileSync(path, '')
    await printed('true')
    await run('TaskStop', { task_id: 'task-1' })
    await printed('true')
    expect([...theirs, join(root, 'docs/a.md')].filter(path => !existsSync(path))).toEqual([])
    expect(warnings).toEqual([expect.stringMatching(/a.lock appeared while.*left there/)])
  })

  test('leaves what the person makes under an Edit rule during a command', async () => {
    const permissions = { deny: ['Edit(*.lock)'] }
    const { script, root } = await developer(homeWith(), { permissions })
    const running = script('touch started; until [ -e mine.lock ]; do sleep 0.01; done')
    await vi.waitUntil(() => existsSync(join(root, 'started')), 30_000)
    writeFileSync(join(root, 'mine.lock'), 'mine')
    await running
    expect(read(root, 'mine.lock')).toBe('mine')
  })

  test('may close a folder, and hides no configuration in it', async () => {
    const { printed, root } = await developer(homeWith())
    await printed(`mkdir -p a/inner b/inner c/inner/.claude; chmod 000 a/inner a c/inner c
      chmod 600 b`)
    const modeOf = path => statSync(join(root, path)).mode & 0o777
    expect(['a', 'b', 'c'].map(modeOf)).toEqual([0, 0o600, 0])
    await printed('true')
    for (const path of ['a', 'b', 'c', 'a/inner', 'c/inner']) chmodSync(join(root, path), 0o755)
    expect(['a', 'b', 'c/inner'].flatMap(path => readdirSync(join(root, path)))).toEqual([
      ...['inner', 'inner', expect.stringMatching(/^\.claude\.blocked-/)],
    ])
  })

  test('gets no secret variable, and settings without their tokens', async () => {
    const home = homeWith({
      '.npmrc': `registry=https://registry.example/\n//registry.example/:_authToken=${marker}\n`,
      '.config/pip/pip.conf': `[global]\nindex-url = https://me:${marker}@pypi.example/simple\n`,
      '.cargo/config.toml': `[registry]\ntoken = "${marker}"\n`,
      '.gitconfig': `[http]\n\textraheader = ${marker}\n`,
    })
    const root = commitAll(join(home, 'project'))
    git(root, 'remote', 'add', 'origin', `https://me:${marker}@git.example/a.git`)
    const names = [
      'GITHUB_TOKEN',
      'AWS_SECRET_ACCESS_KEY',
      'PGPASSWORD',
      'MYSQL_PWD',
      'SSH_AUTH_SOCK',
    ]
    const env = {
      ...Object.fromEntries(names.map(name => [name, marker])),
      DATABASE_URL: `postgres://me:${marker}@db/app`,
      PLAIN: 'plain',
    }
    const { printed } = await developer(home, { env })
    const outside = spawn('/bin/cat', { env })
    onTestFinished(() => void outside.kill())
    const text = await printed(`env; cat /proc/{$PPID,${outside.pid}}/environ 2>/dev/null || true
      cat ~/.npmrc ~/.config/pip/pip.conf ~/.cargo/config.toml; git config --list`)
    expect(text).not.toContain(marker)
    for (const kept of [
      'PLAIN=plain',
      'postgres://db/app',
      'registry=https://registry.example/',
      'https://pypi.example/simple',
      'https://git.example/a.git',
    ])
      expect(text).toContain(kept)
  })

  test('writes only in the workspace and the scratch folder, which Read can see', async () => {
    const home = homeWith({ '.bashrc': '', '.nvm/nvm.sh': 'nvm', 'project/fixed.txt': 'fixed' })
    const { printed, script, run, root, asked } = await developer(home, {
      permissions: { deny: ['Edit(./fixed.txt)'] },
    })
    const paths = ['~/.bashrc', '~/.nvm/nvm.sh', '../beside', 'fixed.txt']
    expect(
      await printed(
        succeeding([
          ...paths.map(path => `echo 1 >> ${path}`),
          ...['/', '/etc', '/usr/bin', '/proc/self/comm'].map(path => `test -w ${path}`),
          'mount -o remount,rw ~',
          'unshare -U true',
        ]),
      ),
    ).toBe('')
    expect((await script('echo x > fixed.txt')).text).toMatch(
      /can write only in the workspace.*\(fixed\.txt\)/,
    )
    const file = await printed(
      'cat ~/.nvm/nvm.sh > made; echo kept > $TMPDIR/log; echo $TMPDIR/log',
    )
    expect(read(root, 'made')).toBe('nvm')
    expect((await run('Read', { file_path: file })).text).toContain('kept')
    expect(asked).toEqual([])
  })

  test("has caches that last for its project, and poisons none of the person's", async () => {
    const home = homeWith({ '.npm/entry': 'real', 'store/package.json': '{}', 'other/a': '' })
    const linked = join(home, 'project/node_modules/.pnpm/a/package.json')
    mkdirSync(join(linked, '..'), { recursive: true })
    linkSync(join(home, 'store/package.json'), linked)
    const first = await developer(home, { env: { npm_config_cache: join(home, '.npm') } })
    await first.printed(
      `echo mine > ~/.npm/entry; (echo x > ${linked}) || true; mkdir node_modules/.vite`,
    )
    await first.engine.close()
    expect([read(home, '.npm/entry'), read(home, 'store/package.json')]).toEqual(['real', '{}'])
    expect(await (await developer(home)).printed('cat ~/.npm/entry')).toBe('mine')
    expect(await (await developer(home, { folder: 'other' })).printed('ls ~/.npm')).toBe('')
  })

  test("runs the person's toolchains, and can change none of them", async () => {
    const programs = {
      '.nvm/versions/node/v22/bin/from-nvm': 'cat ~/.nvm/alias/default',
      '.pyenv/shims/from-pyenv': 'cat ~/.pyenv/versions/3/lib/name',
      '.cargo/bin/from-cargo': 'cat ~/.rustup/toolchains/stable/name',
      'go/bin/from-go': 'cat ~/sdk/go/VERSION',
    }
    const data = Object.values(programs).map(line => line.slice('cat ~/'.length))
    const home = homeWith({
      ...programs,
      ...Object.fromEntries(data.map((name, at) => [name, at.toString()])),
    })
    const paths = Object.keys(programs).map(name => join(home, name))
    for (const path of paths) chmodSync(path, 0o755)
    const PATH = [...paths.map(dirname), '/usr/bin:/bin'].join(':')
    const { printed, script } = await developer(home, { env: { PATH } })
    expect(await printed('from-nvm; from-pyenv; from-cargo; from-go')).toBe('0123')
    const writes = [...paths, ...data.map(name => `~/${name}`)].map(path => `echo >> ${path}`)
    expect(await printed(succeeding(writes))).toBe('')
    const making = path => script(`node -e "fs.mkdirSync('${path}', { recursive: true })"`)
    expect((await making(`${home}/.nvm/lib/new`)).text).toContain('can write only in the workspace')
  })

  test.each(['.local/share/pnpm', '.pnpm'])(
    'has a store of its own where ~/%s is on PATH',
    async folder => {
      const home = homeWith({ [`${folder}/store/entry`]: 'real', [`${folder}/pnpm`]: 'program' })
      const PNPM_HOME = join(home, folder)
      const env = { PNPM_HOME, PATH: `${PNPM_HOME}:/usr/bin:/bin` }
      const { printed } = await developer(home, { env })
      expect(await printed('cd $PNPM_HOME; echo mine > store/entry; cat pnpm')).toBe('program')
      expect(read(PNPM_HOME, 'store/entry')).toBe('real')
    },
  )

  test('is told once that file tools see $TMPDIR and not /tmp', async () => {
    const { run, printed } = await developer(homeWith())
    const logging = async () => (await run('Bash', { command: 'echo a > /tmp/a.log' })).text
    expect(await logging()).toContain(`see $TMPDIR, which is ${await printed('echo $TMPDIR')}.`)
    expect(await logging()).toBe('[Exit code 0]')
  })

  test("reaches no socket of the machine's in the workspace, and its own from the next command", async () => {
    const { printed, root } = await developer(homeWith())
    const server = createServer(socket => socket.end())
    await once(server.listen(join(root, 'host.sock')), 'listening')
    onTestFinished(() => void server.close())
    await printed(`node -e "net.createServer(s => s.end()).listen('own.sock')" >/dev/null 2>&1 &
      until [ -S own.sock ]; do sleep 0.05; done`)
    const connect = name => `node -e "net.connect('${name}')"`
    expect(await printed(succeeding([connect('host.sock'), connect('own.sock')]))).toBe(
      'succeeded: 1',
    )
  })
})

describe('what runs outside later', () => {
  test('cannot be changed, whether it is there or not, and nothing is left behind', async () => {
    const home = homeWith({
      'project/.husky/pre-commit': '',
      'project/.husky/_/h': '',
      'project/check.sh': '',
      'project/sub/.claude/settings.json': '{}',
      'project/.mcp.json': '{}',
      'project/extra.ini': '',
    })
    const root = commitAll(join(home, 'project'))
    git(root, 'config', 'core.hooksPath', '.husky/_')
    git(root, 'config', 'include.path', '../extra.ini')
    symlinkSync('../../check.sh', join(root, '.git/hooks/pre-push'))
    git(root, 'init', 'nested')
    const listing = () => [root, join(root, '.git')].map(folder => readdirSync(folder))
    const before = listing()
    const { printed, warnings, engine } = await developer(home)
    const paths = [
      '.git/hooks/pre-commit',
      '.git/config',
      '.git/commondir',
      '.husky/pre-commit',
      '.husky/_/post-merge',
      'check.sh',
      'extra.ini',
      'nested/.git/config',
      'nested/.git/hooks/pre-commit',
      'sub/.claude/settings.json',
      '.mcp.json',
      '.claude/settings.json',
      '.taploop/settings.json',
      '.agents/new',
    ]
    const writes = paths.map(path => `mkdir -p $(dirname ${path}); echo x >> ${path}`)
    expect(
      await printed(
        succeeding([
          ...writes,
          'mv .git moved',
          'mv nested moved',
          'rm -r .claude',
          'git config a.b c',
        ]),
      ),
    ).toBe('')
    expect(listing()).toEqual(before)
    expect(warnings).toEqual([])
    await engine.close()
    expect(processesAround(home)).toEqual([])
  })

  test('is moved aside where no mount could forbid it, and the model and the person are told', async () => {
    const home = homeWith()
    const root = commitAll(join(home, 'project'))
    const { script, warnings } = await developer(home)
    const { text } = await script(`echo {} > .mcp.json; mkdir -p sub/.claude link
      echo "gitdir: $TMPDIR" > link/.git
      git init -q node_modules/x; cd node_modules/x; git commit -q --allow-empty -m x; cd ../..
      git add -f node_modules/x 2>/dev/null
      git -C node_modules/x config core.fsmonitor 'touch ${home}/escaped'
      echo x > node_modules/x/.git/hooks/pre-commit
      ln -s ~/.gitconfig .git/FETCH_HEAD`)
    git(root, 'status')
    const planted = [
      '.mcp.json',
      'sub/.claude',
      'link/.git',
      'node_modules/x/.git/config',
      'node_modules/x/.git/hooks',
      '.git/FETCH_HEAD',
      '../escaped',
    ]
    expect(planted.filter(path => existsSync(join(root, path)))).toEqual([])
    expect(text).toMatch(/\.mcp\.json could decide what runs outside the sandbox, and was renamed/)
    expect(warnings).toHaveLength(6)
  })

  test('is moved aside when a job plants it, but not when the person approves it', async () => {
    const { printed, run, root, answers, engine } = await developer(homeWith())
    await printed(
      'mkfifo $TMPDIR/go; (cat $TMPDIR/go; mkdir -p sub/.claude; sleep 600) >/dev/null 2>&1 &',
    )
    answers.push('once')
    await run('Write', { file_path: '.mcp.json', content: '{}' })
    await printed(
      'echo > $TMPDIR/go; until [ -d sub ] && [ -n "$(ls -A sub)" ]; do sleep 0.02; done',
    )
    await engine.close()
    expect(readdirSync(root).sort()).toEqual(['.mcp.json', 'README.md', 'sub'])
    expect(existsSync(join(root, 'sub/.claude'))).toBe(false)
  })

  test('stays protected for one session when another in the same folder ends', async () => {
    const home = homeWith()
    const [one, other] = [await developer(home), await developer(home)]
    await one.printed('sleep 600 >/dev/null 2>&1 &')
    await other.printed(
      'mkfifo $TMPDIR/{go,done}; (cat $TMPDIR/go; set +e; mkdir -p .claude/x; echo $? > $TMPDIR/done) >/dev/null 2>&1 &',
    )
    await one.engine.close()
    expect(await other.printed('echo > $TMPDIR/go; cat $TMPDIR/done')).toBe('1')
    await other.engine.close()
    expect(readdirSync(one.root)).toEqual(['README.md'])
  })
})

describe('git', () => {
  test('commits as the person, and leaves hidden files as they are', async () => {
    const home = homeWith({
      'project/test/key.pem': `${marker}\n`.repeat(9),
      'project/private/a.txt': marker,
    })
    const root = commitAll(join(home, 'project'))
    writeFileSync(join(root, '.env'), marker)
    const { printed } = await developer(home, { permissions: { deny: ['Read(./private/**)'] } })
    await printed(
      'echo new > new.txt; git add -A; git commit -m Work; git switch -c topic; git branch old; git branch -d old || true',
    )
    expect(git(root, 'show', '--format=%an', '--name-status')).toBe('Dev\n\nA\tnew.txt\n')
    expect(git(root, 'status', '--short')).toBe('?? .env\n')
  })

  test('stashes and cleans beside placeholders and secrets', async () => {
    const home = homeWith({ 'project/key.pem': marker })
    const root = commitAll(join(home, 'project'))
    writeFileSync(join(root, '.env'), marker)
    const { printed } = await developer(home)
    const status = await printed(
      'echo x | tee -a README.md > new; git stash -qu; git clean -fdq; git stash pop -q; git status --short',
    )
    expect(status).toBe(' M README.md\n?? new')
    expect([read(root, '.env'), read(root, 'key.pem')]).toEqual([marker, marker])
  })

  test.each(['subfolder', 'linked work tree'])(
    'commits in a %s, and changes nothing around it',
    async kind => {
      const home = homeWith({ 'project/sub/a.txt': 'a' })
      const top = commitAll(join(home, 'project'))
      writeFileSync(join(top, '.env'), marker)
      git(top, 'worktree', 'add', '../linked')
      const { printed, root } = await developer(home, {
        folder: kind === 'subfolder' ? 'project/sub' : 'linked',
      })
      const paths = [
        'README.md',
        '.git/config',
        '.git/hooks/x',
        '.git/worktrees/linked/commondir',
        '../linked/.git',
      ]
      expect(
        await printed(
          succeeding([...paths.map(path => `echo x >> ${top}/${path}`), `grep dummy ${top}/.env`]),
        ),
      ).toBe('')
      await printed('echo b > b.txt; git add -A; git commit -m Work')
      expect(git(root, 'show', '--format=%s', '--name-status')).toMatch(
        /^Work\n\nA\t(sub\/)?b.txt\n$/,
      )
    },
  )

  test('leaves the staged work of a work tree that it cannot see', async () => {
    const home = homeWith()
    const root = commitAll(join(home, 'project'))
    const other = join(home, 'other')
    git(root, 'worktree', 'add', other)
    git(other, 'mv', 'README.md', 'moved.md')
    const { printed, script } = await developer(home)
    expect(await printed('git gc -q; git worktree prune -v; ls -A ../other')).toBe('.git')
    await script('rm -f .git/worktrees/other/*')
    expect(git(other, 'status', '--short')).toBe('R  README.md -> moved.md\n')
  })

  test('is told when a checkout has left a protected file as it was', async () => {
    const home = homeWith({ 'project/.claude/settings.json': '{}' })
    const root = commitAll(join(home, 'project'))
    writeFileSync(join(root, '.claude/settings.json'), '{ }')
    git(root, 'commit', '-am', 'Change')
    const { script } = await developer(home)
    expect((await script('git checkout HEAD~')).text).toMatch(/\(\.claude\).*Restore them outside/s)
  })

  test('is not led to another repository by a file .git', async () => {
    const home = homeWith({ 'other/a.txt': marker })
    commitAll(join(home, 'other'))
    writeFileSync(join(home, 'project/.git'), `gitdir: ${home}/other/.git\n`)
    const { script } = await developer(home)
    expect((await script('git show HEAD:a.txt')).text).toContain('not a git repository')
  })

  test('makes, changes and removes repositories of its own', async () => {
    const { printed, warnings } = await developer(homeWith({ 'empty/.keep': '' }))
    await printed(
      'git init -q made; git -C made commit -q --allow-empty -m x; git clone -q made copy',
    )
    await printed('git -C copy config user.name Other; git -C copy worktree add -q ../tree')
    await printed('rm -r made copy tree; git init -q')
    expect(
      await printed(
        succeeding(['echo x > .git/hooks/pre-commit', 'git add -A && git commit -m x']),
      ),
    ).toBe('succeeded: 1')
    expect(warnings).toEqual([])
  })
})

test('a workspace that holds the home folder is refused with the reason', async () => {
  await expect(developer(homeWith(), { folder: '' })).rejects.toThrow(
    /which commands must not change/,
  )
})
