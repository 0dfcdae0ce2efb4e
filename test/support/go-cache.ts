import { execFile } from 'node:child_process'
import { existsSync, renameSync, rmSync } from 'node:fs'
import { resolve } from 'node:path'
import { promisify } from 'node:util'

/** Without optimisation Go compiles in half the time. A cache serves only the same settings. */
export const goSettings = { CGO_ENABLED: '0', GOFLAGS: "'-gcflags=all=-N -l -dwarf=false'" }

/** A build cache that has the core of Go's standard library, to start other caches from. */
export async function goCacheSeed() {
  const seed = resolve('.cache/go-seed')
  if (existsSync(seed)) return seed
  const GOCACHE = `${seed}-${process.pid}`
  const PATH = `${process.env.PATH}:/usr/local/go/bin`
  const env = { ...process.env, ...goSettings, GOCACHE, PATH }
  await promisify(execFile)('go', ['build', 'testing', 'testing/internal/testdeps'], { env })
  if (existsSync(seed)) rmSync(GOCACHE, { recursive: true })
  else renameSync(GOCACHE, seed)
  return seed
}
