import { appendFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { repositoryAt } from '../../../plugins/permissions/lib/git-config.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { openWorkspace } from '../workspace/open.ts'
import { git } from './gated.ts'

const monitor = '[core]\nfsmonitor = touch marker\n'
const token = '[remote "a"]\nurl = https://me:hunter2hunter2@example.test/a\n'

/** A repository, seen from a folder in it, and a function that says what is found there now. */
async function opened(home = {}) {
  const HOME = tempFolder(home)
  const workspace = await openWorkspace(
    { 'sub/deep/a': '' },
    { env: { HOME, PATH: `${HOME}/bin:/usr/bin:/bin` } },
  )
  const { root } = workspace
  git(root, 'init')
  git(root, 'add', '.')
  const spawn = vi.spyOn(workspace, 'spawn')
  async function look() {
    spawn.mockClear()
    const found = await repositoryAt(`${root}/sub/deep`, workspace, new AbortController().signal)
    return { ...found, asked: spawn.mock.calls.length > 0 }
  }
  /** As if all had been written long ago. */
  function lookLater() {
    const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000)
    return look().finally(() => now.mockRestore())
  }
  return { root, HOME, look, lookLater }
}

test.for([
  ['its settings', ({ root }) => appendFileSync(`${root}/.git/config`, monitor), { inert: false }],
  [
    'a hook',
    ({ root }) => writeFileSync(`${root}/.git/hooks/post-index-change`, ''),
    { inert: false },
  ],
  [
    'a submodule',
    ({ root }) => {
      git(root, 'init', 'inner')
      appendFileSync(`${root}/inner/.git/config`, monitor)
      git(root, 'update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},inner`)
    },
    { inert: false },
  ],
  ['a bare one on the way', ({ root }) => git(root, 'init', '--bare', 'sub'), { inert: false }],
  [
    'another on the way',
    ({ root }) => git(root, 'init', 'sub'),
    { top: expect.stringMatching(/sub$/) },
  ],
  [
    'a common folder elsewhere',
    ({ root }) => {
      git(root, 'init', 'other')
      appendFileSync(`${root}/other/.git/config`, monitor)
      writeFileSync(`${root}/.git/commondir`, '../other/.git')
    },
    { inert: false },
  ],
  ['the loss of its refs', ({ root }) => rmSync(`${root}/.git/refs`, { recursive: true }), {}],
  [
    "the user's settings",
    ({ HOME }) => {
      mkdirSync(join(HOME, '.config/git'), { recursive: true })
      writeFileSync(join(HOME, '.config/git/config'), token)
    },
    { secretConfig: expect.any(String) },
  ],
  [
    'the arrival of another git, with system settings of its own',
    ({ HOME }) => {
      mkdirSync(join(HOME, 'bin'))
      const script = '#!/bin/sh\nGIT_CONFIG_SYSTEM=$HOME/system exec /usr/bin/git "$@"\n'
      writeFileSync(join(HOME, 'bin/git'), script, { mode: 0o755 })
      writeFileSync(join(HOME, 'system'), token)
    },
    { secretConfig: expect.any(String) },
  ],
])(
  'git is asked about a repository once, and again after %s',
  async ([, change, expected], { skip }) => {
    skip(process.platform !== 'linux' || !existsSync('/usr/bin/git'), "Only Linux's git is cached.")
    const made = await opened({ '.gitconfig': '[user]\nname = Me\n' })
    await vi.waitUntil(async () => !(await made.look()).asked, { timeout: 30_000 })
    expect(await made.look()).toEqual({ top: made.root, inert: true, asked: false })
    change(made)
    expect(await made.look()).toMatchObject({ ...expected, asked: true })
  },
)

test('a file that settings include is read each time', async () => {
  const { HOME, look, lookLater } = await opened({ '.gitconfig': '[include]\npath = more\n' })
  await lookLater()
  writeFileSync(join(HOME, 'more'), token)
  expect(await look()).toMatchObject({ secretConfig: expect.any(String) })
})

test('a sparse checkout, whose index does not list every submodule, is asked each time', async () => {
  const { root, lookLater } = await opened()
  git(root, 'config', 'core.sparseCheckout', 'true')
  await lookLater()
  expect(await lookLater()).toMatchObject({ inert: true, asked: true })
})
