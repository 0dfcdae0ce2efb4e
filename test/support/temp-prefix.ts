import { randomUUID } from 'node:crypto'
import { readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** How the temporary folders of this run begin. The workers inherit the run's id. */
export function tempPrefix() {
  process.env.VITEST_TAPLOOP_RUN ??= randomUUID().slice(0, 5)
  return join(tmpdir(), `taploop-${process.env.VITEST_TAPLOOP_RUN}`)
}

/** Removes at the end what an interrupted test left, or a program wrote after its test. */
export function setup() {
  const prefix = tempPrefix()
  process.once('exit', () => {
    for (const path of readdirSync(tmpdir()).map(name => join(tmpdir(), name))) {
      try {
        if (path.startsWith(prefix)) rmSync(path, { recursive: true, force: true })
      } catch (error) {
        console.warn(`${path} is left: ${error.message}`)
      }
    }
  })
}
