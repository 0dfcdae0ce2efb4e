// Lays out the page on error codes. The source says which there are, and meanings.json what each means.
import { readFileSync } from 'node:fs'
import { raisedCodes } from './codes.mjs'
import { code, codes, page, table } from './markdown.mjs'

const meanings = JSON.parse(readFileSync(new URL('meanings.json', import.meta.url), 'utf8'))

/** The plugin, client or layer that a file belongs to. */
function partOf(path) {
  const [layer, family, name] = path.split('/')
  if (family === 'first-party') return name
  if (layer === 'clients') return `clients/${family}`
  if (layer !== 'plugins') return layer
  if (family === 'kit') return 'kit'
  if (name === 'lib') return `kit/${family}`
  return name && !name.includes('.')
    ? name.replace(/^(local|bedrock|vertex|azure)$/, 'model-$1')
    : 'plugins'
}

/** The `page`, and the `gaps` between the source and the meanings. */
export function errorsPage() {
  const raised = raisedCodes()
  const names = [...raised.keys()].sort()
  const file = 'scripts/reference/meanings.json'
  const gaps = [
    ...names
      .filter(name => !meanings[name])
      .map(name => `Say in ${file} what the code ${name} of ${[...raised.get(name)][0]} means.`),
    ...Object.keys(meanings)
      .filter(name => !raised.has(name))
      .map(name => `Nothing raises the code ${name}. Take it out of ${file}.`),
  ]
  const partsOf = name => [...new Set([...raised.get(name)].map(partOf))].sort()
  const blocks = [
    '# Error codes',
    "Taploop's errors have a `code`, which stays the same between versions, and a `message` with the details. Test the code in your programs, and show the message to people. You can meet a code in three places:",
    [
      '- On an error that is thrown, such as a `TaploopError`.',
      "- In the `error` of a turn's result, when the turn did not end as `done`.",
      '- In a `diagnostic` [event](hooks.md#events), which reports a problem while work goes on.',
    ].join('\n'),
    "When a tool fails, the model gets the error's message as the call's result, and the turn goes on.",
    '"Raised by" names a [plugin](built-in-plugins.md), the kernel, the marketplace, the server or a client. `kit` is code that several plugins share.',
    table(
      ['Code', 'Meaning', 'Raised by'],
      names.map(name => [code(name), meanings[name], codes(partsOf(name))]),
    ),
  ]
  return { page: page(blocks), gaps }
}
