import { basename, sep } from 'node:path'
import { expandVariables } from 'taploop/kit/ecosystem'
import { withoutKeys } from 'taploop/kit/workspace'
import { refuse } from './entry.ts'
import type { Declared } from './policy.ts'
import type { Strings } from './types.ts'

/** Gives a function that fills in an entry's variables, in Claude Code's forms and VS Code's. */
export function expander(
  { bundle, inputs }: Declared,
  env: Strings,
  folder: string,
  warn: (problem: string) => void,
): (value: unknown) => string {
  const variables = new Map(
    Object.entries({
      ...env,
      CLAUDE_PROJECT_DIR: folder,
      workspaceFolder: folder,
      workspaceFolderBasename: basename(folder),
      userHome: env.HOME ?? env.USERPROFILE,
      pathSeparator: sep,
      ...bundle?.variables,
    }),
  )

  /** VS Code asks for these. They are mostly keys, and an answer through `Ui` is no secret. */
  function input(id: string): string {
    const name = id.replace(/\W/g, '_').toUpperCase()
    const value = variables.get(name) ?? inputs?.find(each => each.id === id)?.default
    if (value !== undefined) return String(value)
    return refuse(`\${input:${id}} is read from the variable ${name}, which ${whyMissing(name)}.`)
  }

  const unset = (written: string): void =>
    warn(`${written} ${whyMissing(written.slice(2, -1))}. It stays as it is written.`)
  // Each piece is expanded once, so that a value is never taken for a variable.
  const fill = (piece: string): string => {
    const id = /^\$\{input:([^{}]+)}$/.exec(piece)?.[1]
    if (id) return input(id)
    const usual = piece.replaceAll('${env:', '${').replaceAll(/\$\{\/}/g, sep)
    return expandVariables(usual, name => variables.get(name), unset)
  }
  return value => {
    const text = String(value)
    // Copilot's form, which counts only as a whole value.
    const [, scheme = '', name = ''] = /^(Bearer )?\$([A-Z]\w*)$/.exec(text) ?? []
    if (name && variables.has(name)) return scheme + variables.get(name)
    return text
      .split(/(\$\{input:[^{}]+})/)
      .map(fill)
      .join('')
  }
}

function whyMissing(name: string): string {
  return name in withoutKeys({ [name]: '' })
    ? "is not set in the workspace's environment"
    : "is withheld even if set, since its name is that of a model provider's key or setting. Use a variable of another name"
}
