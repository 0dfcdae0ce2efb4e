import { mkdtempSync, rmSync } from 'node:fs'
import { afterAll, vi } from 'vitest'
import { tempPrefix } from './temp-prefix.ts'

// No test may see the developer's keys, proxies or home configuration.
const needed = /^(PATH|PATHEXT|TMPDIR|TEMP|TMP|SYSTEMROOT|COMSPEC|PROGRAMFILES|NODE_ENV|VITEST.*)$/i
for (const name of Object.keys(process.env)) {
  if (!needed.test(name)) delete process.env[name]
}
const home = mkdtempSync(tempPrefix())
Object.assign(process.env, { HOME: home, USERPROFILE: home, LANG: 'C.UTF-8' })
afterAll(() => {
  rmSync(home, { recursive: true, force: true })
  // The next file may run in this process.
  vi.useRealTimers().restoreAllMocks().unstubAllEnvs().unstubAllGlobals()
})
