import type { JsonObject } from 'taploop'
import { decodeText, type WorkspaceService } from 'taploop/kit'

/** Not `parseSettings`, to which `version` is the version of Taploop's own format. */
export async function readObject(
  files: Pick<WorkspaceService, 'read'>,
  path: string,
): Promise<JsonObject> {
  const { parseTree, getNodeValue } = await import('jsonc-parser')
  const text = decodeText(await files.read(path, 1_000_000), path)
  const errors: import('jsonc-parser').ParseError[] = []
  const tree = parseTree(text, errors, { allowTrailingComma: true })
  if (tree?.type === 'object' && errors.length === 0) return structuredClone(getNodeValue(tree))
  const line = text.slice(0, errors[0]?.offset ?? 0).split('\n').length
  throw new Error(`${path}:${line} is not a valid JSON object. Fix that line.`)
}
