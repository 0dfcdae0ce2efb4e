import fs, { fstatSync, statSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { syncBuiltinESMExports } from 'node:module'
import { callbackify, promisify } from 'node:util'
import { onTestFinished, vi } from 'vitest'

/** What a power cut would leave: the size of each file or folder when it was last forced to disk. */
export async function watchDisk() {
  const handle = await open(process.execPath)
  await handle.close()
  const prototype = Object.getPrototypeOf(handle)
  const [sizes, ended] = [new Map(), new Map()]
  let started = 0
  const disk = {
    datasyncs: 0,
    failure: undefined,
    holds: path => sizes.get(statSync(path).ino) === statSync(path).size,
  }
  async function watched(method, fd, force) {
    const { ino, size } = fstatSync(fd)
    if (method === 'datasync') disk.datasyncs++
    if (disk.failure?.method === method) throw Object.assign(new Error('EIO'), { code: 'EIO' })
    const sync = ++started
    await force()
    // An earlier sync may end after a later one.
    if (sync < ended.get(ino)) return
    ended.set(ino, sync)
    sizes.set(ino, size)
  }
  const spies = ['sync', 'datasync'].flatMap(method => {
    const [ofHandle, ofDescriptor] = [prototype[method], promisify(fs[`f${method}`])]
    return [
      vi.spyOn(prototype, method).mockImplementation(function () {
        return watched(method, this.fd, () => ofHandle.call(this))
      }),
      vi
        .spyOn(fs, `f${method}`)
        .mockImplementation(callbackify(fd => watched(method, fd, () => ofDescriptor(fd)))),
    ]
  })
  syncBuiltinESMExports()
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore()
    syncBuiltinESMExports()
  })
  return disk
}
