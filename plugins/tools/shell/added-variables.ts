import { type ActiveAgent, TaploopError } from 'taploop'
import type { ShellService, TextStream, VariableOptions, Variables } from 'taploop/kit'
import { choosesProgram } from 'taploop/kit/permissions'
import { type Environment, isSecretName, withoutKeys } from 'taploop/kit/workspace'
import { passesOn } from './variables.ts'

const leastSecretLength = 8

/** The variables that plugins give to one session's commands. */
export class AddedVariables implements ShellService {
  readonly #sources = new Set<(agent: ActiveAgent) => Promise<Environment>>()
  /** Names by value. One that has been replaced stays, since a file or a job may still hold it. */
  readonly #secrets = new Map<string, string>()

  readonly #path: string | undefined
  #folders: readonly { readonly folder: string }[] = []

  /** `path` is the `PATH` that commands have without these. */
  constructor(path: string | undefined) {
    this.#path = path
  }

  addPath = (folder: string): (() => void) => {
    this.#admit({ PATH: folder }, { unsafe: true })
    const added = { folder }
    this.#folders = [...this.#folders, added]
    return () => {
      this.#folders = this.#folders.filter(each => each !== added)
    }
  }

  addEnv: ShellService['addEnv'] = (variables, options = {}) => {
    const fixed = typeof variables === 'function' ? {} : this.#admit(variables, options)
    const source = async (agent: ActiveAgent): Promise<Environment> =>
      typeof variables === 'function' ? this.#admit(await variables(agent), options) : fixed
    this.#sources.add(source)
    return () => void this.#sources.delete(source)
  }

  /** Of two with one name, the one added later counts. */
  async for(agent: ActiveAgent): Promise<Environment> {
    const all = await Promise.all([...this.#sources].map(each => each(agent)))
    const env: Environment = Object.assign({}, ...all)
    if (this.#folders.length === 0) return env
    const usual = env.PATH || this.#path || '/usr/local/bin:/usr/bin:/bin'
    return { ...env, PATH: [usual, ...this.#folders.map(({ folder }) => folder)].join(':') }
  }

  /** The same, less the secrets. */
  withoutSecrets(env: Environment): Environment {
    return Object.fromEntries(Object.entries(env).filter(([, value]) => !this.#secrets.has(value)))
  }

  /** Hides the secrets among them in a command's output, and passes that on to `next`. */
  redacting(next: TextStream): TextStream {
    if (this.#secrets.size === 0) return next
    const secrets = [...this.#secrets.keys()].sort((a, b) => b.length - a.length)
    const anySecret = new RegExp(secrets.map(each => each.replace(/\W/g, '\\$&')).join('|'), 'g')
    const hidden = (text: string): string =>
      text.replace(anySecret, value => `[REDACTED:${this.#secrets.get(value)}]`)
    let held = ''
    return {
      add(piece) {
        const text = held + piece
        let end = Math.max(0, text.length - (secrets[0]?.length ?? 0) + 1)
        while (end < text.length && !secrets.some(each => each.startsWith(text.slice(end)))) end++
        // A secret that lies across that point is held back whole.
        for (const { index, 0: found } of text.matchAll(anySecret))
          if (index < end && index + found.length > end) end = index
        held = text.slice(end)
        return next.add(hidden(text.slice(0, end)))
      },
      // A flood's gap ends the stream too, and what was held must not come out after it.
      end() {
        const rest = held
        held = ''
        return next.add(hidden(rest)) + next.end()
      },
    }
  }

  #admit(variables: Variables, { secret, unsafe = false }: VariableOptions): Environment {
    const env: Record<string, string> = {}
    for (const [name, value] of Object.entries(variables ?? {})) {
      if (value === undefined) continue
      const problem = problemOf(name, value, unsafe)
      if (problem)
        throw new TaploopError('invalid_variable', `Commands cannot be given ${name}: ${problem}.`)
      env[name] = value
      const isSecret = secret ?? (isSecretName(name) && value.length >= leastSecretLength)
      if (isSecret && value !== '') this.#secrets.set(value, name)
    }
    return env
  }
}

function problemOf(name: string, value: unknown, unsafe: boolean): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name)) return 'that is not the name of a variable'
  if (typeof value !== 'string' || value.includes('\0')) return 'its value must be text with no NUL'
  if (!(name in withoutKeys({ [name]: value }))) return "no command gets a model provider's key"
  if (!passesOn(name) || /^(HOME|OLDPWD)$/.test(name))
    return 'bash would then read a line otherwise than the gate did'
  if (name === 'PATH' && !value.split(':').every(folder => folder.startsWith('/')))
    return "each of its folders must be absolute, or `ls` could be a project's own file"
  if (choosesProgram(name) && !unsafe)
    return 'it can make a command that passes unasked run or show something else. If your value does not, pass { unsafe: true }'
  return undefined
}
