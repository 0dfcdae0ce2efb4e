import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { root } from '../harness/install.mjs'
import { profileFlags, scrubbed } from '../harness/process.mjs'

/** Starts the built command in a sample's project. Like `execFile`, its promise has the `child`. */
export function taploop({ home, project, profile }, args, flags = []) {
  const profiling = profile ? profileFlags(`${profile}-${args[0].replace('--', '')}`) : []
  return promisify(execFile)(
    process.execPath,
    [...flags, ...profiling, join(root, 'dist/clients/cli/main.js'), ...args],
    { cwd: project, env: { ...scrubbed(home, home), TAPLOOP_HOME: home }, maxBuffer: 1e8 },
  )
}

export async function msOf(work) {
  const started = performance.now()
  await work()
  return performance.now() - started
}
