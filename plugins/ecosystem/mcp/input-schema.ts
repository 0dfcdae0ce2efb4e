import { isDeepStrictEqual } from 'node:util'
import type { JsonObject } from 'taploop'
import { checkUntrustedSchema, referredTo } from 'taploop/kit'
import type { Listed } from './types.ts'

const maxSchemaChars = 50_000

/** Each listed tool's schema as it is offered, or why it cannot be. Sessions share them. */
const schemas = new WeakMap<Listed, { readonly schema: JsonObject } | { readonly error: unknown }>()

/** Checks the schemas of a server's tools, which may take a thread, before any is registered. */
export async function checkSchemas(tools: readonly Listed[], signal: AbortSignal): Promise<void> {
  for (const tool of tools.filter(each => !schemas.has(each))) {
    const checked = await usableSchema(tool.inputSchema ?? {}, signal).then(
      schema => ({ schema }),
      error => ({ error }),
    )
    signal.throwIfAborted()
    schemas.set(tool, checked)
  }
}

/** The schema of a tool that `checkSchemas` has seen. Throws if it cannot be used. */
export function schemaOf(tool: Listed): JsonObject {
  const checked = schemas.get(tool) ?? { error: new Error('Its input schema was not checked.') }
  if ('error' in checked) throw checked.error
  return checked.schema
}

/** Providers refuse a union at the root, so its fields are offered together and the server judges. */
async function usableSchema(given: unknown, signal: AbortSignal): Promise<JsonObject> {
  if (JSON.stringify(given).length > maxSchemaChars)
    throw new Error(`Its input schema has more than ${maxSchemaChars} characters.`)
  const {
    anyOf: _anyOf,
    oneOf: _oneOf,
    allOf: _allOf,
    not: _not,
    enum: _enum,
    $async: _async,
    ...root
  } = given as JsonObject
  if (typeof given !== 'object' || Array.isArray(given) || (root.type ?? 'object') !== 'object')
    throw new Error('Its input schema is not of type "object".')
  await checkUntrustedSchema(root, { signal })
  const branches = partsOf(given as JsonObject, ['anyOf', 'oneOf', 'allOf'])
  const forms = new Map<string, JsonObject[]>()
  for (const branch of branches)
    for (const [key, form] of Object.entries(branch.properties ?? {}))
      forms.set(key, [...(forms.get(key) ?? []), form])
  const merged = [...forms].map(([key, all]) => [key, all.length > 1 ? { anyOf: all } : all[0]])
  const properties = { ...Object.fromEntries(merged), ...(root.properties as JsonObject) }
  const binding = [root, ...partsOf(given as JsonObject, ['allOf'])]
  const required = [...new Set(binding.flatMap(part => part.required ?? []))]
  const schema = { ...root, type: 'object', properties, ...(required.length > 0 && { required }) }
  if (isDeepStrictEqual(schema, root)) return root
  await checkUntrustedSchema(schema, { signal })
  return schema
}

/** The schemas that the root is made of, through `$ref` and these keywords, each once. */
function partsOf(root: JsonObject, keywords: readonly string[]): JsonObject[] {
  const parts = new Set([root])
  for (const part of parts) {
    const inner = [referredTo(part.$ref, root), ...keywords.flatMap(keyword => part[keyword])]
    for (const each of inner) if (each) parts.add(each as JsonObject)
  }
  return [...parts].slice(1)
}
