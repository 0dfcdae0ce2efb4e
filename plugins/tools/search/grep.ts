import type { Tool } from 'taploop/kit'
import { fileServices } from 'taploop/kit/tools'
import { listing, shownPath } from './listing.ts'
import { globSchema, splitFolder } from './patterns.ts'
import { ripgrep } from './ripgrep.ts'
import { newSearch, type Search, walk } from './walk.ts'

interface GrepInput {
  readonly pattern: string
  readonly path?: string
  readonly glob?: string
  readonly type?: string
  readonly output_mode?: 'content' | 'files_with_matches' | 'count'
  readonly '-i'?: boolean
  readonly '-A'?: number
  readonly '-B'?: number
  readonly '-C'?: number
  readonly head_limit?: number
  readonly multiline?: boolean
}

const contextLines = { type: 'integer', minimum: 0, maximum: 1000 }

const inputSchema = {
  type: 'object',
  properties: {
    pattern: { type: 'string', minLength: 1, maxLength: 10_000 },
    path: { type: 'string', description: 'File or folder; default: the project' },
    glob: { ...globSchema, description: 'Only these files, as in Glob' },
    type: { type: 'string', description: 'File type, such as py' },
    output_mode: { type: 'string', enum: ['files_with_matches', 'content', 'count'] },
    '-i': { type: 'boolean' },
    // Lines are always numbered, but models send this by habit.
    '-n': { type: 'boolean' },
    '-A': contextLines,
    '-B': contextLines,
    '-C': contextLines,
    head_limit: { type: 'integer', minimum: 0, description: 'Most lines of output; default 200' },
    multiline: { type: 'boolean', description: 'Matches may span lines' },
  },
  required: ['pattern'],
  additionalProperties: false,
}

/** The tool `Grep`. */
export const grepTool: Tool<GrepInput> = {
  name: 'Grep',
  description:
    'Searches files, except ignored ones, for a ripgrep regex. Lists their names, or with ' +
    'output_mode content the numbered lines. -i, -A, -B and -C work as in grep.',
  inputSchema,
  readOnly: true,
  prepare(input, agent) {
    const { workspace } = fileServices.of(agent)
    const { folder, glob } = splitFolder(input.glob ?? '')
    const path = workspace.resolve(folder, workspace.resolve(input.path || '.'))
    return { ...input, path, glob: glob || undefined }
  },
  operations: ({ path }, agent) => [
    { kind: 'read', path: path ?? fileServices.of(agent).workspace.root },
  ],
  run(input, context) {
    const search = newSearch(context)
    return listing(search, results(search, input), {
      limit: input.head_limit === 0 ? Number.POSITIVE_INFINITY : (input.head_limit ?? 200),
      none: 'No matches.',
      advice: 'Narrow the search, or raise head_limit.',
    })
  },
}

/** Files are found first, and lines are fetched only from those that the agent may read. */
async function* results(search: Search, input: GrepInput): AsyncGenerator<string> {
  const { path: root = search.workspace.root, glob, type, output_mode: mode } = input
  const counts = mode === 'count'
  const args = [...matchArgs(input), counts ? '--count' : '--files-with-matches']
  const prints = counts ? 'lines' : 'paths'
  const format = lineFormat(search, Boolean(input['-A'] || input['-B'] || input['-C']))
  for await (const files of walk(search, { root, glob, type, reveals: 'contents', args, prints })) {
    if (mode !== 'content') {
      yield* files.map(({ path, rest }) => shownPath(search, path) + (counts ? `:${rest}` : ''))
      continue
    }
    const lineArgs = [...contentArgs(input), '--', ...files.map(file => file.path)]
    for await (const hits of ripgrep(search, lineArgs, 'lines'))
      for (const { path, rest } of hits) yield* format(path, rest)
  }
}

function matchArgs({ pattern, '-i': ignoreCase, multiline }: GrepInput): string[] {
  return [
    ...['--crlf', '--with-filename', '--regexp', pattern.replaceAll('\0', '\\x00')],
    ...(ignoreCase ? ['--ignore-case'] : []),
    ...(multiline ? ['--multiline', '--multiline-dotall'] : []),
  ]
}

function contentArgs(input: GrepInput): string[] {
  return [
    ...matchArgs(input),
    // One thread keeps the order. With --text and no separators, every line starts with a path.
    ...['--threads=1', '--text', '--no-heading', '--no-context-separator', '--line-number'],
    ...['--max-columns=500', '--max-columns-preview'],
    `--after-context=${input['-A'] ?? input['-C'] ?? 0}`,
    `--before-context=${input['-B'] ?? input['-C'] ?? 0}`,
  ]
}

/** Lays lines out as grep does: `path:7:match`, `path-8-context`, and `--` between groups. */
function lineFormat(search: Search, grouped: boolean): (path: string, rest: string) => string[] {
  let previous: { readonly path: string; readonly number: number } | undefined
  return (path, rest) => {
    const number = Number.parseInt(rest, 10)
    const isGap = previous && (previous.path !== path || previous.number + 1 !== number)
    previous = { path, number }
    const line = `${shownPath(search, path)}${rest[String(number).length]}${rest}`
    return grouped && isGap ? ['--', line] : [line]
  }
}
