import { expect, test } from 'vitest'
import { haltedWrite } from '../../plugins/workspace/killed.ts'

test('the draft of an edit that was killed is gone after a resume', async () => {
  const { names, kill, open } = await haltedWrite({ sandbox: {} })
  await kill()
  await open('s')
  expect(names()).toEqual(['f'])
})
