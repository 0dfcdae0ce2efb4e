import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync } from 'node:fs'
import { resolve } from 'node:path'
import { onTestFinished } from 'vitest'
import { tempFolder } from './fixtures.ts'

export const builtCli = resolve('dist/clients/cli/main.js')

/** An environment with nothing of the developer's in it but the PATH. */
export function cleanEnvironment(more = {}) {
  return { PATH: process.env.PATH, HOME: tempFolder(), LANG: 'C.UTF-8', ...more }
}

/** Starts a program. `ended` resolves with its exit code and output; `printed` waits for text. */
export function start(program, args, { input, env = cleanEnvironment(), ...options } = {}) {
  const stdio = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe']
  const child = spawn(program, args, { env, stdio, ...options })
  onTestFinished(() => void child.kill('SIGKILL'))
  child.stdin?.on('error', () => {})
  if (input !== undefined) child.stdin.end(input)
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', text => {
      output[name] += text
      child.emit('printed')
    })
  }
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }))
  async function printed(words) {
    const early = ended.then(() => Promise.reject(new Error(`No "${words}" in: ${output.stderr}`)))
    early.catch(() => {})
    while (!(output.stdout + output.stderr).includes(words))
      await Promise.race([once(child, 'printed'), early])
  }
  return { child, ended, printed }
}

/** Starts `taploop` as it was built. */
export function taploop(args, options) {
  return start(process.execPath, [builtCli, ...args], options)
}

export function git(cwd, ...args) {
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com']
  const options = { cwd, env: cleanEnvironment(), encoding: 'utf8', stdio: 'pipe' }
  return execFileSync('git', [...identity, ...args], options)
}

/** Makes a git repository of a folder. */
export function commitAll(folder) {
  git(folder, 'init')
  git(folder, 'add', '.')
  git(folder, 'commit', '-m', 'Start')
  return folder
}

/** A git repository holding the sample project, in which one test fails. */
export function sampleRepository() {
  const folder = tempFolder()
  cpSync('templates/sample/project', folder, { recursive: true })
  return commitAll(folder)
}
