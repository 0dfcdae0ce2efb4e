import { asTenant, runInThread, yieldThread } from 'taploop/kit'
import { expect, test } from 'vitest'

function spin(ms) {
  for (const end = performance.now() + ms; performance.now() < end; );
}

test('a tenant does not wait behind the queue of another', async () => {
  const order: string[] = []
  const work = (tenant, ms) =>
    asTenant(tenant, async () => {
      await yieldThread()
      spin(ms)
      order.push(tenant)
    })
  await Promise.all([work('first', 0), work('second', 0)])
  order.length = 0
  await Promise.all([...Array.from({ length: 10 }, () => work('busy', 6)), work('quiet', 0)])
  expect(order.indexOf('quiet')).toBeLessThan(2)
  expect(order).toHaveLength(11)
})

test('a job gets its input and its libraries, and its failure is the caller’s', async () => {
  const job = (names, path) => path.posix.join(...names)
  expect(await runInThread(job, ['a', 'b'], { libraries: ['node:path'] })).toBe('a/b')
  await expect(runInThread(job, 1, { libraries: ['node:path'] })).rejects.toThrow(/iterable/)
})

test('a job ends at its limits of time and memory, and the tenant’s next one runs', async () => {
  const endless = () => {
    for (;;);
  }
  const growing = () => {
    for (const all: object[] = []; ; ) all.push({ at: all.length })
  }
  const jobs = asTenant('acme', () => [
    runInThread(endless, null, { timeoutMs: 50 }),
    runInThread(growing, null, { heapMb: 16 }),
    runInThread(n => n + 1, 1, {}),
  ])
  expect(await Promise.allSettled(jobs)).toMatchObject([
    { reason: { code: 'job_timeout' } },
    { reason: { code: 'ERR_WORKER_OUT_OF_MEMORY' } },
    { value: 2 },
  ])
})

test('a job that waits behind the tenant’s other job can be aborted', async () => {
  const [first, second] = [new AbortController(), new AbortController()]
  const endless = () => new Promise(() => setInterval(() => {}, 1000))
  const [running, waiting] = asTenant('acme', () =>
    [first, second].map(({ signal }) => runInThread(endless, null, { signal })),
  )
  second.abort(new Error('Stopped.'))
  await expect(waiting).rejects.toThrow('Stopped.')
  first.abort()
  await expect(running).rejects.toThrow(/abort/i)
})

test('a job is stopped when its buffers grow', async () => {
  const filling = () => {
    const kept = Buffer.alloc(200e6, 1)
    while (kept.length > 0);
  }
  await expect(runInThread(filling, null, { growthMb: 50 })).rejects.toThrow('too much memory')
})

test("a job is not stopped for another's buffers", async () => {
  const waiting = bytes => new Promise(resolve => setTimeout(resolve, 200, bytes))
  const job = runInThread(waiting, Uint8Array.of(1, 2), { growthMb: 100 })
  const kept = Buffer.alloc(200e6, 1)
  expect([...(await job), kept.at(-1)]).toEqual([1, 2, 1])
})

test('a job in its own process fails with its own error, or at its time limit', async () => {
  const failing = () => Promise.reject(Object.assign(new Error('No.'), { code: 'mine' }))
  const endless = () => new Promise(() => setInterval(() => {}, 1000))
  const run = (job, timeoutMs) => runInThread(job, null, { growthMb: 100, timeoutMs })
  await expect(run(failing)).rejects.toMatchObject({ message: 'No.', code: 'mine' })
  await expect(run(endless, 50)).rejects.toMatchObject({ code: 'job_timeout' })
})
