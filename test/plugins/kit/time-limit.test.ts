import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { expect, onTestFinished, test } from 'vitest'
import { withCpuLimit } from '../../../plugins/kit/time-limit.ts'

const late = () => 'late'

test('work is not late for the time that other threads compute', async () => {
  const workers = [1, 2, 3].map(() => new Worker('for (;;);', { eval: true }))
  onTestFinished(async () => void (await Promise.all(workers.map(each => each.terminate()))))
  await Promise.all(workers.map(each => once(each, 'online')))
  const waits = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250)
  expect(withCpuLimit(50, waits, late)).toBe('timed-out')
})

test('one long pause does not make work late, but endless work is', () => {
  let tries = 0
  const pausesOnce = () => {
    if (tries++ === 0) for (;;);
    return 'done'
  }
  expect(withCpuLimit(50, pausesOnce, late)).toBe('done')
  const endless = () => {
    for (;;);
  }
  expect(withCpuLimit(50, endless, late)).toBe('late')
})
