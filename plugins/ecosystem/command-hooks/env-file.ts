import { randomUUID } from 'node:crypto'
import { posix } from 'node:path'
import { messageOf, type SessionContext } from 'taploop'
import { inOrder, runLaunch, Settings, Shell, Workspace } from 'taploop/kit'
import { folderOf } from './process.ts'
import { privatePath } from './transcript.ts'
import type { Hook } from './types.ts'

const seconds = 30
/** Prints the variables before and after it runs the file, with an empty field between. */
const script = String.raw`
  report() { for __name in $(compgen -e); do printf '%s=%s\0' "$__name" "${'$'}{!__name}"; done; }
  report; printf '\0'; set -a; . "$0" >&2; set +a; unset IFS; report; printf end`
const ownOfShell = /^(_|PWD|OLDPWD|SHLVL|__name)=/

/** `CLAUDE_ENV_FILE`: what hooks export there, the agent's commands get. */
export class EnvFiles {
  readonly #context: SessionContext
  readonly #exported = new Map<string, { value: string; remove(): void }>()

  constructor(context: SessionContext) {
    this.#context = context
  }

  /** Runs a hook with a file of its own, since hooks run side by side and some overwrite it. */
  async around<Value>(hook: Hook, run: (path?: string) => Promise<Value>): Promise<Value> {
    const { agent, use } = this.#context
    const workspace = use(Workspace)
    const warn = (reason: string): undefined => {
      const message = `The CLAUDE_ENV_FILE of a ${hook.event} hook in ${hook.origin} did not take full effect: ${reason}`
      agent.emit({ type: 'diagnostic', level: 'warning', code: 'hook_failed', message })
    }
    const path = await privatePath(agent, `env-${randomUUID()}.sh`).catch(error =>
      warn(messageOf(error)),
    )
    if (!path) return run()
    await workspace.write(path, new Uint8Array(), 0o600)
    try {
      const value = await run(path)
      if ((await workspace.stat(path))?.size)
        await inOrder(this, () => this.#take(hook, path, warn)).catch(error =>
          warn(messageOf(error)),
        )
      return value
    } finally {
      await workspace.remove(path).catch(() => {})
    }
  }

  async #take(hook: Hook, path: string, warn: (reason: string) => void): Promise<void> {
    const { use, optional, signal } = this.#context
    const [workspace, shell] = [use(Workspace), optional(Shell)]
    if (!shell) throw new Error('This engine has no shell to give variables to.')
    const cwd = folderOf(hook, workspace)
    const env = {
      ...(optional(Settings)?.commandEnv ?? workspace.env),
      ...Object.fromEntries([...this.#exported].map(([name, { value }]) => [name, value])),
      ...hook.variables,
      CLAUDE_PROJECT_DIR: cwd,
    }
    const launch = { program: 'bash', args: ['--norc', '-c', script, path], cwd, env } as const
    const exit = await runLaunch(workspace, launch, seconds * 1000, signal)
    if (!exit) throw new Error(`It took over ${seconds} s.`)
    const fields = exit.stdout.split('\0')
    if (fields.pop() !== 'end' || exit.stderr.includes(`${path}: line`))
      warn('Bash could not run all of it.')
    const before = fields.splice(0, fields.indexOf('') + 1)
    for (const field of fields.filter(each => !before.includes(each) && !ownOfShell.test(each))) {
      const [name = '', given = ''] = field.split(/=(.*)/s)
      const value = name === 'PATH' ? this.#searchPath(given, env, cwd, warn) : given
      try {
        const remove = shell.addEnv({ [name]: value }, { unsafe: true })
        this.#exported.get(name)?.remove()
        this.#exported.set(name, { value, remove })
      } catch (error) {
        warn(messageOf(error))
      }
    }
  }

  /** `ls` passes unasked, so it must not become a program of a folder that is not trusted. */
  #searchPath(
    value: string,
    { PATH = '' }: Readonly<Record<string, string>>,
    cwd: string,
    warn: (reason: string) => void,
  ): string {
    const { session, use } = this.#context
    const all = new Set(value.split(':').flatMap(each => (each ? posix.resolve(cwd, each) : [])))
    for (const folder of session.trusted ? [] : all) {
      if (!`${folder}/`.startsWith(`${use(Workspace).root}/`) || PATH.split(':').includes(folder))
        continue
      warn(`${folder} joins PATH only if the folder is trusted.`)
      all.delete(folder)
    }
    return [...all].join(':')
  }
}
