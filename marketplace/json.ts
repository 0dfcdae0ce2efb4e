import { readFile, stat } from 'node:fs/promises'
import { type JsonObject, TaploopError } from 'taploop'
import { ifMissing } from 'taploop/kit/workspace'
import { decodeText, schemaProblem } from 'taploop/plugins'

const maxBytes = 20_000_000

/** Reads a JSON object that fits a schema. `undefined` means that there is no such file. */
export async function readJson<Value = JsonObject>(
  path: string,
  schema: JsonObject = anyObject,
): Promise<Value | undefined> {
  const refuse = (problem: string): never => {
    throw new TaploopError('invalid_file', `${path} ${problem}`)
  }
  const info = await stat(path).catch(ifMissing)
  if (!info) return undefined
  if (!info.isFile() || info.size > maxBytes) refuse('must be a file of at most 20 MB.')
  const { parseTree, getNodeValue } = await import('jsonc-parser')
  const text = decodeText(await readFile(path), path)
  const errors: import('jsonc-parser').ParseError[] = []
  const tree = parseTree(text, errors, { allowTrailingComma: true })
  if (!tree || errors.length > 0) {
    const line = text.slice(0, errors[0]?.offset).split('\n').length
    return refuse(`is not valid JSON at line ${line}. Fix that line.`)
  }
  const value = structuredClone(getNodeValue(tree))
  const problem = schemaProblem(schema, value)
  return problem ? refuse(`cannot be used: ${problem}.`) : value
}

const anyObject = { type: 'object' }
