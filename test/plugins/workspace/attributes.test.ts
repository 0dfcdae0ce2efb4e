import { chmodSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openWorkspace } from './open.ts'

const onLinux = test.runIf(process.platform === 'linux')

/** As Linux stores it: user 1234 may read and write, and the file's own group may do nothing. */
const acl = Buffer.from(
  '02000000 01000600ffffffff 02000600d2040000 04000000ffffffff 10000600ffffffff 20000000ffffffff'.replaceAll(
    ' ',
    '',
  ),
  'hex',
)

onLinux('a write keeps extended attributes and the ACL, and is still one step', async () => {
  const { getAttribute, setAttribute } = await import('@napi-rs/xattr')
  const { root, write } = await openWorkspace({ f: 'old' })
  const path = join(root, 'f')
  const attributes = { 'user.tag': Buffer.from([0, 255]), 'system.posix_acl_access': acl }
  for (const [name, value] of Object.entries(attributes)) await setAttribute(path, name, value)
  const { ino, mode } = statSync(path)
  await write(path, Buffer.from('new'))
  for (const [name, value] of Object.entries(attributes))
    expect(await getAttribute(path, name)).toEqual(value)
  expect([statSync(path).mode, statSync(path).ino === ino]).toEqual([mode, false])
})

onLinux("a file without an ACL does not get its folder's by being written", async () => {
  const { listAttributes, setAttribute } = await import('@napi-rs/xattr')
  const { root, write } = await openWorkspace({ f: 'old' })
  chmodSync(join(root, 'f'), 0o640)
  await setAttribute(root, 'system.posix_acl_default', acl)
  await write(join(root, 'f'), Buffer.from('new'))
  expect(await listAttributes(join(root, 'f'))).not.toContain('system.posix_acl_access')
})
