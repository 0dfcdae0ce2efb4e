import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, existsSync, lstatSync, readdirSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { checkout } from '../../../marketplace/fetch/checkout.ts'
import { git } from '../../../marketplace/fetch/git.ts'
import { fetchRelease } from '../../../marketplace/fetch/release.ts'
import {
  fileServer,
  gitRepository,
  integrityOf,
  readFolder,
  serve,
  testEnv,
  testJob,
  tgz,
  writeFolder,
} from '../support.ts'

const posixTest = test.skipIf(process.platform === 'win32')
const failure = promise => promise.then(expect.unreachable, error => error)

async function fetched(source, job = testJob(), integrity = undefined) {
  const into = join(writeFolder(), 'out')
  const pinned = await fetchRelease({ source: { type: 'git', ...source }, integrity }, into, job)
  return { pinned, into, files: readFolder(into) }
}

test('a branch, a tag or a commit is fetched and pinned', async () => {
  const { url, sha, git, commit } = gitRepository({ a: 'old' })
  git('tag', '--annotate', '--message', 'One', 'v1')
  const newest = commit({ a: 'new' })
  expect(await fetched({ url })).toMatchObject({
    pinned: { url, sha: newest },
    files: { a: 'new' },
  })
  for (const which of [{ ref: 'v1' }, { ref: 'main', sha }, { ref: sha.slice(0, 8) }]) {
    const { pinned, files } = await fetched({ url, ...which })
    expect([pinned.sha, files]).toEqual([sha, { a: 'old' }])
  }
  for (const which of [{ ref: 'gone' }, { sha: 'a'.repeat(40) }, { path: 'gone' }])
    expect((await failure(fetched({ url, ...which }))).code).toBe('not_found')
})

test('a job clones a repository once, and shallowly', async () => {
  const { url, commit } = gitRepository()
  const sha = commit({ a: randomBytes(50_000) })
  const job = testJob()
  const [first, second] = await Promise.all([checkout({ url }, job), checkout({ url }, job)])
  expect([second, await checkout({ url, sha }, job)]).toEqual([first, first])
  expect(readdirSync(job.scratch)).toHaveLength(1)
  expect(await git(['rev-list', 'HEAD'], first.folder, job)).toBe(sha)
  expect(job.progress.at(-1).bytes).toBeGreaterThan(40_000)
})

test('a repository on a plain web host can be fetched', async () => {
  const { folder, git, sha } = gitRepository({ a: '1' })
  git('update-server-info')
  const { url } = await fileServer(join(folder, '.git'))
  expect((await checkout({ url }, testJob())).sha).toBe(sha)
})

test('a path is a folder or an archive, whose hash is checked', async () => {
  const archive = tgz({ b: '2' })
  const { url } = gitRepository({ 'one/a': '1', 'two.tgz': archive })
  const job = testJob()
  expect((await fetched({ url, path: './one/' }, job)).files).toEqual({ a: '1' })
  expect((await fetched({ url, path: 'two.tgz' }, job, integrityOf(archive))).files).toEqual({
    b: '2',
  })
  for (const path of ['one', 'two.tgz'])
    expect((await failure(fetched({ url, path }, job, integrityOf('x')))).code).toBe(
      'hash_mismatch',
    )
  expect((await failure(fetched({ url, path: '../x' }, job))).code).toBe('unsafe_path')
})

posixTest(
  'links within the repository are copied, and others are refused and disarmed',
  async () => {
    const { url, folder, commit } = gitRepository({
      'shared/run': '1',
      'good/a': '',
      'bad/a': '',
      'nosy/a': '',
    })
    chmodSync(join(folder, 'shared/run'), 0o755)
    symlinkSync('../shared', join(folder, 'good/shared'))
    symlinkSync(join(writeFolder({ key: 'private' }), 'key'), join(folder, 'bad/key'))
    symlinkSync('../.git/config', join(folder, 'nosy/config'))
    commit()
    const withoutLinks = { ...testEnv(), GIT_CONFIG_PARAMETERS: "'core.symlinks=false'" }
    for (const job of [testJob(), testJob({ env: withoutLinks })]) {
      const { into, files } = await fetched({ url, path: 'good' }, job)
      expect(files).toEqual({ a: '', 'shared/run': '1' })
      expect(statSync(join(into, 'shared/run')).mode & 0o100).toBe(0o100)
      for (const path of ['bad', 'nosy'])
        expect((await failure(fetched({ url, path }, job))).code).toBe('unsafe_path')
      expect(lstatSync(join((await checkout({ url }, job)).folder, 'bad/key')).isFile()).toBe(true)
    }
  },
)

test("neither the user's settings nor the repository's attributes change or run anything", async () => {
  const files = { a: 'one\n$Id$\n', '.gitattributes': '* text eol=crlf ident filter=lfs\n' }
  const { url } = gitRepository(files)
  const own = gitRepository()
  const env = { ...testEnv(), GIT_DIR: join(own.folder, '.git') }
  const home = env.HOME.replaceAll('\\', '/')
  const settings = `[core]\nautocrlf=true\nhooksPath=${home}\n[filter "lfs"]\nsmudge=touch ${home}/ran\n`
  writeFolder({ '.gitconfig': settings, 'post-checkout': `#!/bin/sh\ntouch ${home}/ran\n` }, home)
  chmodSync(join(home, 'post-checkout'), 0o755)
  expect((await fetched({ url }, testJob({ env }))).files).toEqual(files)
  expect(existsSync(join(home, 'ran'))).toBe(false)
  expect(own.git('remote')).toBe('')
})

test.each([
  { url: '--upload-pack=true' },
  { url: 'ext::true' },
  { url: 'helper://repository' },
  { url: 'ssh://-oProxyCommand=true/a' },
  { ref: '--upload-pack=true' },
  { ref: 'main:refs/heads/other' },
  { sha: '--all' },
])('text that git would act on is refused before git runs: %j', async given => {
  const job = testJob()
  const url = `file://${job.scratch}/none`
  expect((await failure(checkout({ url, ...given }, job))).code).toBe('invalid_source')
  expect(readdirSync(job.scratch)).toEqual([])
})

test('a server that wants a login gets no prompt, and the error shows no password', async () => {
  const { url } = await serve((_, response) =>
    response.writeHead(401, { 'www-authenticate': 'Basic' }).end(),
  )
  for (const login of ['', 'hunter2@', 'me:hunter2@']) {
    const { code, message } = await failure(
      checkout({ url: url.replace('//', `//${login}`) }, testJob()),
    )
    expect([code, message]).toEqual(['git_failed', expect.stringContaining(url)])
    expect(message).not.toMatch('hunter2')
  }
})

test('a stalled fetch ends on a signal or a timeout, and hangs up', async () => {
  const { url, server } = await serve(() => {})
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => vi.useRealTimers())
  async function stalled(end, job) {
    const failing = failure(checkout({ url }, job))
    const [request] = await once(server, 'request')
    const closed = new Promise(resolve => request.socket.on('close', resolve))
    end()
    if (process.platform !== 'win32') await closed
    return failing
  }
  const stop = new AbortController()
  expect(await stalled(() => stop.abort('enough'), testJob({ signal: stop.signal }))).toBe('enough')
  expect((await stalled(() => vi.advanceTimersByTime(120_000), testJob())).code).toBe('timeout')
})

test('a missing git is named', async () => {
  const job = testJob({ env: { PATH: writeFolder() } })
  expect((await failure(git(['version'], job.scratch, job))).code).toBe('git_missing')
})

test('the runner pushes to a bare repository, and names a command that fails', async () => {
  const { folder, sha } = gitRepository({ a: '1' })
  const [bare, job] = [writeFolder(), testJob()]
  await git(['init', '--bare'], bare, job)
  await git(['push', '--', bare, 'main'], folder, job)
  expect((await checkout({ url: `file://${bare}`, ref: 'main' }, job)).sha).toBe(sha)
  const error = await failure(git(['-c', 'user.name=A', 'commit', '--message', 'No'], folder, job))
  expect(error.message).toMatch(/^git commit failed: .*nothing to commit/)
})
