import { existsSync } from 'node:fs'
import { mkdtemp, writeFile } from 'node:fs/promises'
import { delimiter, dirname, isAbsolute, join } from 'node:path'
import { TaploopError } from 'taploop'
import { hashMismatch } from '../fetch/archive.ts'
import { redact } from '../fetch/credentials.ts'
import { type Ended, missingProgram, runProgram } from '../fetch/program.ts'
import type { ExternalAccess, Job } from '../types.ts'

/** One run of npm. */
export interface NpmCommand {
  /** The command and its options, none of which is a user's text. */
  readonly args: readonly string[]
  /** What comes after `--`. */
  readonly operands?: readonly string[]
  /** What it is to get, for its errors. */
  readonly what: string
  /** A folder of Taploop's own making, with a package.json. Default: an empty one. */
  readonly cwd?: string
  /** Default: one that goes with the job. */
  readonly cache?: string
}

/** The command line beats every file and variable, so these hold whatever a user's settings say. */
const fixedOptions = [
  ...['--ignore-scripts', '--no-audit', '--no-fund', '--no-update-notifier', '--no-dry-run'],
  // npm takes the working folder as its project, and looks for no `.npmrc` above it.
  ...['--no-global', '--location=project', '--no-workspaces'],
  ...['--json', '--loglevel=error', '--no-color', '--no-progress'],
  // npm's own pauses would keep a person waiting for over a minute on a registry that is down.
  ...['--fetch-retry-mintimeout=250', '--fetch-retry-maxtimeout=2000'],
]

/** Runs the user's `npm`, and gives what it printed. Its errors say what to do. */
export async function runNpm(command: NpmCommand, job: Job): Promise<string> {
  const { args, operands = [], what, cache = join(job.scratch, 'npm-cache') } = command
  job.signal.throwIfAborted()
  const folder = await mkdtemp(join(job.scratch, 'npm-'))
  await writeFile(join(folder, 'package.json'), '{}')
  const absent = join(folder, 'absent')
  const options = [`--cache=${cache}`, `--logs-dir=${folder}`]
  // These are a second line of defence. They do not stop every script: see resolve.ts.
  options.push(`--git=${absent}`, `--script-shell=${absent}`)
  if (job.npm !== 'user') {
    await writeFile(join(folder, 'npmrc'), npmrcOf(job.npm), { mode: 0o600 })
    options.push(`--userconfig=${join(folder, 'npmrc')}`, `--globalconfig=${absent}`)
  }
  const env = environment(job)
  const [program, ...script] = npmProgram(env.PATH)
  const ended = await runProgram(
    program,
    [...script, ...args, ...fixedOptions, ...options, '--', ...operands],
    { cwd: command.cwd ?? folder, env, signal: job.signal },
  )
  if (ended.status !== 0) throw errorOf(what, ended)
  return ended.stdout
}

function environment({ env = {}, npm, scratch }: Job): NodeJS.ProcessEnv & { PATH: string } {
  const given = Object.entries(env).filter(
    ([name]) => npm === 'user' || !/^npm_config_/i.test(name),
  )
  // npm lies beside the Node that it came with, which need not be the one that runs this.
  const usualFolders = [dirname(process.execPath), '/usr/local/bin', '/usr/bin']
  const PATH = env.PATH ?? env.Path ?? usualFolders.join(delimiter)
  return { ...Object.fromEntries(given), PATH, TMPDIR: scratch, TEMP: scratch }
}

/** On Windows `npm` is a batch file, which only a shell runs. */
function npmProgram(path: string): [program: string, ...script: string[]] {
  if (process.platform !== 'win32') return ['npm']
  const script = path
    .split(delimiter)
    .map(folder => join(folder, 'node_modules/npm/bin/npm-cli.js'))
    .find(file => isAbsolute(file) && existsSync(file))
  if (!script) throw missingProgram('npm')
  return ['node', script]
}

/** A setting may be spelled as in an `.npmrc`, `strict-ssl`, or as in npm's libraries, `strictSSL`. */
function npmrcOf(settings: Exclude<ExternalAccess['npm'], 'user'> = {}): string {
  const { noProxy: noproxy, retry, ...others } = settings
  const all = { noproxy, 'fetch-retries': Object(retry).retries, ...others }
  const lines = Object.entries(all).flatMap(([name, value]) => {
    const key = /^\w+$/.test(name) ? name.replace(/\B[A-Z]+/g, '-$&').toLowerCase() : name
    return [value]
      .flat()
      .filter(each => /^(string|number|boolean)$/.test(typeof each) || each instanceof Date)
      .map(each => `${key}${Array.isArray(value) ? '[]' : ''}=${JSON.stringify(each)}\n`)
  })
  return lines.join('')
}

function errorOf(what: string, { stdout, stderr }: Ended): TaploopError {
  let reported: { code?: string; summary?: string } | undefined
  try {
    reported = JSON.parse(stdout).error
  } catch {
    // npm failed before it had read `--json`.
  }
  const { code = '', summary = stderr } = reported ?? {}
  const reason = redact(summary)
    .replace(/\p{Cc}+/gu, ' ')
    .trim()
    .slice(0, 1000)
  if (code === 'EINTEGRITY') {
    const [, expected, found] = /wanted (.+) but got (\S+?)\.?( |$)/.exec(reason) ?? []
    return hashMismatch(what, expected, found)
  }
  if (/^(E404|ETARGET|ENOVERSIONS)$/.test(code))
    return new TaploopError('not_found', `Could not find ${what}: ${reason}`)
  const advice = /^E40[13]$/.test(code) ? ' Check your login with `npm whoami`.' : ''
  return new TaploopError('npm_failed', `Could not get ${what}: ${reason}${advice}`)
}
