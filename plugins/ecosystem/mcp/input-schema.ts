import type { JsonObject } from 'taploop'
import { checkSchema, referredTo } from 'taploop/kit'

const maxSchemaChars = 50_000

/** Providers refuse a union at the root, so its fields are offered together and the server judges. */
export function usableSchema(given: unknown): JsonObject {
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
  checkSchema(root)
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
