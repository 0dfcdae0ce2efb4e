import { existsSync } from 'node:fs'
import { mkdir, readFile, realpath } from 'node:fs/promises'
import { join } from 'node:path'
import { applyEdits, findNodeAtLocation, modify, parseTree } from 'jsonc-parser'
import { clouds } from 'taploop/kit/models'
import { decodeText, type ModelSettings, parseSettings, replaceFile } from 'taploop/plugins'

const main = ['models', 'main']

/** Whether the saved settings were meant for this model at this server, and so still hold. */
export function isSameModel(saved: ModelSettings | undefined, chosen: ModelSettings): boolean {
  // A saved key would be sent in place of the machine's credentials.
  if (clouds.has(chosen.provider) && saved?.apiKey && !chosen.apiKey) return false
  return (['provider', 'model', 'baseUrl'] as const).every(key => saved?.[key] === chosen[key])
}

/** Makes a model the main one in `settings.json`, loses nothing of that file, and gives its path. */
export function remember(
  home: string,
  chosen: ModelSettings,
  saved?: ModelSettings,
): Promise<string> {
  return change(home, text =>
    withValues(isSameModel(saved, chosen) ? text : retired(text), main, chosen),
  )
}

/** Sets some of a plugin's options. */
export function rememberOptions(home: string, plugin: string, options: object): Promise<string> {
  return change(home, text => withValues(text, [plugin], options))
}

async function change(home: string, edit: (text: string) => string): Promise<string> {
  await mkdir(home, { recursive: true, mode: 0o700 })
  const named = join(home, 'settings.json')
  const exists = existsSync(named)
  // A link to the file stays a link.
  const path = exists ? await realpath(named) : named
  const before = exists ? decodeText(await readFile(path), path) : '{\n  "version": 1\n}\n'
  const after = edit(before)
  await parseSettings(Buffer.from(after), path)
  await replaceFile(path, after, { mode: 0o600 })
  return path
}

function withValues(text: string, parent: readonly string[], values: object): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  '
  const formattingOptions = { insertSpaces: indent[0] === ' ', tabSize: indent.length }
  // Put first, a new property comes between no other and the comment at the end of its line.
  const options = { formattingOptions, getInsertionIndex: () => 0 }
  let edited = parseTree(text) ? text : `${text}\n{}\n`
  for (const [key, value] of Object.entries(values).reverse())
    if (value !== undefined)
      edited = applyEdits(edited, modify(edited, [...parent, key], value, options))
  return edited
}

/** The text with an empty main model, and the former one as a comment above it. */
function retired(text: string): string {
  const root = parseTree(text, [], { allowTrailingComma: true })
  const property = root && findNodeAtLocation(root, main)?.parent
  if (!property) return text
  const { offset, length } = property
  const eol = text.includes('\r\n') ? '\r\n' : '\n'
  const indent = /[ \t]*$/.exec(text.slice(0, offset))?.[0] ?? ''
  const lines = text.slice(offset, offset + length).split(/\r\n|[\r\n\u2028\u2029]/)
  const comment = lines.map(line => `// ${line.replace(new RegExp(`^${indent}`), '')}`)
  const content = [...comment, '"main": {}'].join(eol + indent)
  return applyEdits(text, [{ offset, length, content }])
}
