import { existsSync, mkdirSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { gated, git, project, verdictsOf } from './gated.ts'

/** The first commit holds a secret, the second does not. */
function repository() {
  const cwd = project()
  git(cwd, 'init')
  git(cwd, 'add', '.env', 'README.md', 'src')
  git(cwd, 'commit', '-m', 'First')
  git(cwd, 'tag', '-m', 'Release', 'v1')
  writeFileSync(join(cwd, 'README.md'), 'second\n')
  git(cwd, 'commit', '-am', 'Second')
  writeFileSync(join(cwd, 'src/a.ts'), 'changed\n')
  return cwd
}

test('git asks only when it would print a secret', async () => {
  const cwd = repository()
  const { bash } = await gated({ cwd })
  const blob = git(cwd, 'rev-parse', 'HEAD:.env')
  const expected = {
    'git diff': 'allow',
    'git diff HEAD~1 -U1 -- src README.md': 'allow',
    'git diff --cached README.md': 'allow',
    'git show': 'allow',
    'git show --stat HEAD~1': 'allow',
    'git show HEAD:README.md': 'allow',
    'git log -p -1 --graph': 'allow',
    'git log --stat --format="%h %s"': 'allow',
    'git grep a -- src': 'allow',
    'git diff --diff-filter=M': 'allow',
    'git cat-file -p HEAD:README.md': 'allow',
    'git diff --no-index README.md src/a.ts': 'allow',
    [`git cat-file -p ${blob}`]: 'ask',
    'git show HEAD~1': 'ask',
    'git show v1': 'ask',
    'git log -p': 'ask',
    "git log -p -G ''": 'ask',
    'git log -p --diff-filter=R': 'ask',
    'git log -p -12 -- .env': 'ask',
    'cd src && git show HEAD:.env': 'ask',
    'cd src && git show :../.env': 'ask',
    'git show :0:.env': 'ask',
    [`git show ${blob}`]: 'ask',
    [`git show -s ${blob}`]: 'ask',
    'git diff HEAD:.env HEAD:README.md': 'ask',
    'git grep KEY': 'ask',
    'git grep KEY HEAD~1 -- src': 'ask',
  }
  expect(await verdictsOf({ bash }, expected)).toEqual(expected)

  writeFileSync(join(cwd, '.env'), 'KEY=other\n')
  expect([await bash('git diff'), await bash('git diff src')]).toEqual(['ask', 'allow'])
})

test('a Read deny rule covers the changes that git would print', async () => {
  const { bash } = await gated({ cwd: repository(), deny: ['Read(src/**)'] })
  expect([await bash('git diff'), await bash('git diff README.md')]).toEqual(['deny', 'allow'])
})

test('git asks in a repository whose own configuration runs a program', async () => {
  const cwd = repository()
  git(cwd, 'config', 'core.fsmonitor', 'touch marker')
  const { bash } = await gated({ cwd })
  expect([await bash('git status'), await bash('git diff')]).toEqual(['ask', 'ask'])
  expect(existsSync(join(cwd, 'marker'))).toBe(false)
})

test('git asks in a folder that poses as a repository', async () => {
  const cwd = project()
  git(cwd, 'init', '--bare', 'fake')
  const { bash } = await gated({ cwd })
  expect([await bash('git status'), await bash('cd fake && git status')]).toEqual(['allow', 'ask'])
})

test.each(['.git/hooks', 'scripts'])('a hook in %s asks, and the gate never runs it', async at => {
  const cwd = repository()
  mkdirSync(join(cwd, at), { recursive: true })
  if (at === 'scripts') git(cwd, 'config', 'core.hooksPath', at)
  writeFileSync(join(cwd, at, 'post-index-change'), '#!/bin/sh\ntouch marker\n', { mode: 0o755 })
  utimesSync(join(cwd, 'README.md'), 1, 1)
  const { bash } = await gated({ cwd })
  expect([await bash('git status'), await bash('git diff')]).toEqual(['ask', 'ask'])
  expect(await (await gated({ cwd, deny: ['Bash(git *)'] })).bash('git diff')).toBe('deny')
  expect(existsSync(join(cwd, 'marker'))).toBe(false)
  git(cwd, 'status')
  expect(existsSync(join(cwd, 'marker'))).toBe(true)
})

test('an empty .git folder does not hide the repository above it', async () => {
  const cwd = repository()
  mkdirSync(join(cwd, 'src/.git'))
  const { bash } = await gated({ cwd, deny: ['Read(./README.md)'] })
  expect(await bash('git -C src diff HEAD~1')).toBe('deny')
  git(cwd, 'config', 'core.fsmonitor', 'touch marker')
  expect(await bash('git -C src status')).toBe('ask')
})

test('a program for fetching matters only in a partial clone', async () => {
  const cwd = repository()
  git(cwd, 'config', 'core.sshCommand', 'ssh -i key')
  const { bash } = await gated({ cwd })
  expect(await bash('git status')).toBe('allow')
  git(cwd, 'config', 'remote.origin.promisor', 'true')
  expect(await bash('git status')).toBe('ask')
})

test('a rule for git prints no denied file, in any form', async () => {
  const expected = {
    'git cat-file -p HEAD:src/a.ts': 'deny',
    'git -c color.ui=never diff': 'deny',
    'git --literal-pathspecs show HEAD:src/a.ts': 'deny',
    'git diff --no-index README.md src/a.ts': 'deny',
    'git diff --no-index README.md .env': 'ask',
    'git --git-dir ../other show HEAD:README.md': 'ask',
    'git -c alias.d=diff d': 'ask',
    'git cat-file blob HEAD:src/a.ts': 'ask',
    'git status -sv': 'ask',
    'git log -p -1 --full-diff -- README.md': 'ask',
    'git stash list -p': 'ask',
    'git add -p': 'ask',
    'git format-patch -1 --stdout': 'ask',
    'git commit -am "Add a -v option"': 'allow',
    'git status --renames': 'allow',
    'git -c user.name=A stash pop': 'allow',
  }
  const gate = await gated({ cwd: repository(), allow: ['Bash(git *)'], deny: ['Read(src/**)'] })
  expect(await verdictsOf(gate, expected)).toEqual(expected)
})

test('git stash show counts as reading the files in the stash', async () => {
  const cwd = repository()
  git(cwd, 'stash')
  expect(await (await gated({ cwd })).bash('git stash show -p')).toBe('allow')
  expect(await (await gated({ cwd, deny: ['Read(src/**)'] })).bash('git stash show')).toBe('deny')
})

test.each([
  ['https://name@example.com/a', 'allow'],
  ['git@example.com:a/b.git', 'allow'],
  ['https://name:dummy@example.com/a', 'ask'],
  [`https://${'dummy'.repeat(8)}@example.com/a`, 'ask'],
])('showing the remote %s → %s', async (url, verdict) => {
  const cwd = repository()
  git(cwd, 'remote', 'add', 'origin', url)
  const shown = ['git remote -v', 'git config --list', 'cat .git/config']
  const expected = { 'git remote': 'allow', ...Object.fromEntries(shown.map(s => [s, verdict])) }
  const gate = await gated({ cwd, allow: ['Bash(git config *)'] })
  expect(await verdictsOf(gate, expected)).toEqual(expected)
})

test("git asks if a submodule's configuration runs a program, at any depth", async () => {
  const cwd = repository()
  for (const folder of ['lib/inner', 'lib']) {
    git(cwd, 'init', folder)
    git(join(cwd, folder), 'add', '.')
    git(join(cwd, folder), 'commit', '--allow-empty', '-m', 'First')
  }
  git(cwd, 'add', 'lib')
  const { bash } = await gated({ cwd })
  expect(await bash('git status')).toBe('allow')
  const marker = join(cwd, '../marker')
  git(join(cwd, 'lib/inner'), 'config', 'core.fsmonitor', `touch '${marker}'; false`)
  expect([await bash('git status'), await bash('cd src && git diff')]).toEqual(['ask', 'ask'])
  expect(existsSync(marker)).toBe(false)
  git(cwd, 'status')
  expect(existsSync(marker)).toBe(true)
})

test('git asks before it prints a settings file that once held a token', async () => {
  const cwd = repository()
  const save = text => {
    writeFileSync(join(cwd, '.npmrc'), text)
    git(cwd, 'add', '.npmrc')
  }
  const { bash } = await gated({ cwd })
  save('fund=false\n')
  git(cwd, 'commit', '-m', 'Settings')
  expect(await bash('git show')).toBe('allow')
  save('//example.com/:_authToken=dummy\n')
  writeFileSync(join(cwd, '.npmrc'), 'fund=false\n')
  expect(await bash('git diff')).toBe('ask')
  git(cwd, 'commit', '-m', 'Token')
  git(cwd, 'commit', '-am', 'No token')
  const expected = {
    'git show': 'ask',
    'cd src && git show HEAD~1:.npmrc': 'ask',
    'git log -p -- .npmrc': 'ask',
    'git log -p -- src': 'allow',
    'cat .npmrc': 'allow',
  }
  expect(await verdictsOf({ bash }, expected)).toEqual(expected)
})

test.each([
  ['.tool-versions', 'nodejs 20.19.0\n', 'allow'],
  ['.tool-versions', 'nodejs path:./tools\n', 'ask'],
  ['.python-version', '../../project/tools\n', 'ask'],
])('a program behind a version manager, with %s of %j → %s', async (name, text, verdict) => {
  const { bash } = await gated({ cwd: project({ [name]: text }), mode: 'accept-edits' })
  expect([await bash('cd src && node -v'), await bash('ls')]).toEqual([verdict, 'allow'])
  expect(await bash(`echo x > ${name}; node -v`)).toBe('ask')
})
