import { join } from 'node:path'
import { getAttribute, setAttribute } from '@napi-rs/xattr'
import { expect, test } from 'vitest'
import { haltedWrite } from '../../plugins/workspace/killed.ts'
import { estate, tenant } from './tenant.ts'

test('the draft of an edit that was killed is gone after a resume', async () => {
  const { names, kill, open } = await haltedWrite({ sandbox: {} })
  await kill()
  await open('s')
  expect(names()).toEqual(['f'])
})

test('a draft takes the extended attributes of the file that it replaces', async () => {
  const { root, workspace } = await tenant(estate())
  const path = join(root, 'own.txt')
  await setAttribute(path, 'user.tag', 'kept')
  await workspace.write(path, Buffer.from('new'))
  expect(String(await getAttribute(path, 'user.tag'))).toBe('kept')
})
