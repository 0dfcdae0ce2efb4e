import { devNull } from 'node:os'
import { TaploopError } from 'taploop'
import type { Job } from '../types.ts'
import { redact } from './credentials.ts'
import { limits, tooLarge } from './limits.ts'
import { runProgram } from './program.ts'

const idleTimeoutMs = 120_000

/** A repository holds many packages, so it may be this many times as large as one. */
export const repositoryFactor = 10

const settings = [
  `core.hooksPath=${process.platform === 'win32' ? 'NUL' : devNull}`,
  ...['core.fsmonitor=false', 'core.autocrlf=false', 'core.eol=lf', 'core.longpaths=true'],
  ...['submodule.recurse=false', 'fetch.recurseSubmodules=false', 'safe.bareRepository=explicit'],
  ...['gc.auto=0', 'maintenance.auto=false', 'fetch.unpackLimit=1'],
].flatMap(setting => ['-c', setting])

/** Inside a git hook these are set, and would turn every command on the user's own repository. */
const repositoryVariables =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|QUARANTINE_PATH|\w*OBJECT_DIRECTOR\w+)$/i

const progressLine = /^(remote: )?(\w+ (objects|deltas):|Total \d)/

/** Runs git with no hooks and no prompts, and gives what it printed, less the final newline. */
export async function git(args: readonly string[], cwd: string, job: Job): Promise<string> {
  const command = args.find(arg => /^\w[\w-]*$/.test(arg))
  const idle = new AbortController()
  const timer = setTimeout(() => {
    const message = `git ${command} was silent for 2 minutes. Try again later.`
    idle.abort(new TaploopError('timeout', message))
  }, idleTimeoutMs)
  function onOutput(text: string, stream: string): void {
    timer.refresh()
    if (stream === 'stdout') return
    const [, amount, unit = ''] =
      /Receiving objects:.{0,60}, ([\d.]+) ([KMG])iB \|/.exec(text) ?? []
    if (!amount) return
    const bytes = Math.round(Number(amount) * 1024 ** ' KMG'.indexOf(unit))
    const maxBytes = limits.download * repositoryFactor
    if (bytes > maxBytes) throw tooLarge('The repository', maxBytes)
    job.onProgress({ stage: 'download', message: 'Receiving the repository', bytes })
  }
  const { status, stdout, stderr } = await runProgram('git', ['-C', cwd, ...settings, ...args], {
    // Windows looks for a program in the working folder first, so that is never a repository.
    cwd: job.scratch,
    env: environment(job),
    signal: AbortSignal.any([job.signal, idle.signal]),
    onOutput,
  }).finally(() => clearTimeout(timer))
  if (status === 0) return stdout.replace(/\r?\n$/, '')
  const lines = (stderr || stdout).split(/[\r\n]+/).filter(line => !progressLine.test(line))
  const reason = redact(lines.join(' ')).replace(/\p{Cc}/gu, ' ')
  throw new TaploopError('git_failed', `git ${command} failed: ${reason.trim().slice(-1000)}`)
}

function environment({ env = {} }: Job): NodeJS.ProcessEnv {
  return {
    GIT_ASKPASS: '',
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !repositoryVariables.test(name))),
    ...{ GIT_TERMINAL_PROMPT: '0', GCM_INTERACTIVE: 'never', SSH_ASKPASS_REQUIRE: 'never' },
    GIT_ALLOW_PROTOCOL:
      env.GIT_ALLOW_PROTOCOL?.match(/\b(https?|ssh|git|file)\b/g)?.join(':') ??
      'https:http:ssh:git:file',
    ...{ GIT_LFS_SKIP_SMUDGE: '1', LC_ALL: 'C' },
  }
}
