import { parseArgs } from 'node:util'
import { checkShape, type Shapes, withAdvice } from '../setup/usage.ts'

export const usage = `Usage: taploop search [WORDS]
       taploop install PACKAGE... [--project] [--yes]
       taploop install [--project] [--yes]        fetch what the lock files pin and is missing
       taploop list
       taploop update [NAME...] [--project] [--yes]
       taploop enable | disable | remove NAME... [--project]
       taploop marketplace add ADDRESS [--name NAME] | list | remove NAME

PACKAGE    NAME, NAME@VERSION, MARKETPLACE:NAME, ./FOLDER, a git or archive URL, or npm:NAME
ADDRESS    a folder, a git URL, OWNER/REPO on GitHub, a web address, npm, npm:URL, mcp or mcp:URL
--project  the packages of this repository, in its .taploop folder, instead of your own
--yes      install without asking. What is installed is still shown.

"search" and the lists take --output json.`

const options = {
  project: { type: 'boolean' },
  yes: { type: 'boolean', short: 'y' },
  name: { type: 'string' },
  output: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const

const shapes: Shapes = {
  search: [0, Infinity, 'output'],
  install: [0, Infinity, 'project', 'yes'],
  list: [0, 0, 'output', 'project'],
  update: [0, Infinity, 'project', 'yes'],
  enable: [1, Infinity, 'project', 'yes'],
  disable: [1, Infinity, 'project', 'yes'],
  remove: [1, Infinity, 'project', 'yes'],
  'marketplace add': [1, 1, 'name'],
  'marketplace list': [0, 0, 'output'],
  'marketplace remove': [1, 1],
}

/** What one of the marketplace's commands was asked for. */
export interface Request {
  readonly verb: string
  readonly words: readonly string[]
  readonly flags: ReturnType<typeof parseArgs<{ options: typeof options }>>['values']
}

export function parseRequest(name: string, args: string[]): Request {
  return withAdvice(`See taploop ${name} --help.`, () => {
    const { values: flags, positionals: words } = parseArgs({
      args,
      options,
      allowPositionals: true,
    })
    const verb = name === 'marketplace' ? `${name} ${words.shift() ?? 'list'}` : name
    if (flags.help) return { verb: 'help', words, flags }
    const [least, most] = checkShape(shapes, verb, flags)
    if (words.length < least)
      throw new Error(`"${verb}" needs ${verb.endsWith('add') ? 'an address' : 'a name'}`)
    if (words.length > most) throw new Error(`"${verb}" has no use for "${words[most]}"`)
    return { verb, words, flags }
  })
}
