import { readFile } from 'node:fs/promises'
import { expect, test, vi } from 'vitest'
import { Processes } from '../../../plugins/workspace/lib/processes.ts'

vi.mock('node:fs/promises', { spy: true })

test('counting a tree reads no variables of the processes of another', async ({ skip }) => {
  skip(process.platform !== 'linux', 'Only Linux tells them.')
  const processes = new Processes()
  async function start() {
    const args = ['-c', 'echo $$; exec sleep 99']
    const started = await processes.start({ file: '/bin/sh', args, cwd: '/', env: {} })
    const { value } = await started.stdout[Symbol.asyncIterator]().next()
    return { ...started, pid: Number(String(value)) }
  }
  try {
    const [first, second] = [await start(), await start()]
    expect(await first.count()).toBe(1)
    expect(readFile).not.toHaveBeenCalledWith(`/proc/${second.pid}/environ`)
  } finally {
    await processes.close()
  }
})
