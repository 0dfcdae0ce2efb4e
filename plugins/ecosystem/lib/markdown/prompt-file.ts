import type { Effort } from 'taploop/kit'
import {
  descriptionIn,
  effortIn,
  fieldIn,
  flagIn,
  ignoredIn,
  listIn,
  proseIn,
  textIn,
} from './fields.ts'
import { broken } from './front-matter.ts'
import { type FileHooks, fileHooksIn } from './guards.ts'
import type { FoundFile, Named } from './scan.ts'
import { mayComeLater, type ToolItem, toolItem } from './tool-names.ts'

/** A skill or a command: text for the model, with what holds while it is followed. */
export interface PromptFile extends Named {
  readonly body: string
  readonly readBody?: FoundFile['readBody']
  readonly variables: FoundFile['variables']
  readonly argumentHint: string | undefined
  readonly argumentNames: readonly string[]
  readonly userInvocable: boolean
  readonly model: string | undefined
  readonly effort: Effort | undefined
  /** The kind of sub-agent that follows it, if the one that uses it does not. */
  readonly fork: string | undefined
  /** The rules that it would like to have pre-approved. */
  readonly allowed: readonly string[]
  readonly disallowed: readonly ToolItem[]
  readonly hooks: FileHooks | undefined
}

/** Replaces each `${NAME}` that is known. */
export function withVariables(text: string, variables: FoundFile['variables']): string {
  return text.replace(/\$\{([\w.]+)\}/g, (written, name: string) =>
    Object.hasOwn(variables, name) ? String(variables[name]) : written,
  )
}

/** The tools that a file takes away. Throws if one of them cannot be understood. */
export function disallowedIn(file: FoundFile): ToolItem[] {
  return (listIn(file, 'disallowed-tools') ?? []).map(written => {
    const item = toolItem(withVariables(written, file.variables))
    const line = fieldIn(file, 'disallowed-tools')?.line ?? 1
    for (const name of item.names.filter(each => !mayComeLater(each) && !file.hasTool(each)))
      file.remark(`line ${line}: no tool is named "${name}", so disallowing it takes nothing away`)
    if (item.names.length > 0) return item
    throw broken(line, `"${written}" is not the name of a tool, so it cannot be disallowed`)
  })
}

/** Reads the keys that skills and commands share. */
export function promptFile(found: FoundFile, name: string): PromptFile {
  const variables = { ...found.variables, CLAUDE_SKILL_DIR: found.folder }
  const file = { ...found, variables }
  const description = descriptionIn(file)
  if (!description) throw broken(1, 'it has no description and no text')
  const forks = textIn(file, 'context')?.toLowerCase() === 'fork'
  const unused = [
    ...(forks || textIn(file, 'context') === 'inline' ? [] : ['context']),
    ...(forks ? [] : ['agent']),
    ...(textIn(file, 'shell') === 'bash' ? [] : ['shell']),
    ...(textIn(file, 'background') === 'false' ? [] : ['background']),
  ]
  file.remark(...ignoredIn(file, unused))
  return {
    name: file.qualify(name),
    description,
    body: file.body || description,
    readBody: file.readBody,
    variables,
    argumentHint: proseIn(file, 'argument-hint'),
    argumentNames: argumentNamesIn(file),
    userInvocable: flagIn(file, 'user-invocable') ?? true,
    model: textIn(file, 'model'),
    effort: effortIn(file),
    fork: forks ? (textIn(file, 'agent') ?? 'general-purpose') : undefined,
    allowed: (listIn(file, 'allowed-tools') ?? []).map(rule => withVariables(rule, variables)),
    disallowed: disallowedIn(file),
    hooks: fileHooksIn(file),
  }
}

/** Some files describe each argument in a mapping. */
function argumentNamesIn(file: FoundFile): string[] {
  const value = fieldIn(file, 'arguments')?.value
  const names = Array.isArray(value) ? value.map(each => each?.name ?? each) : [value ?? []].flat()
  if (names.every(name => typeof name === 'string'))
    return names.flatMap(name => name.match(/[\w-]+/g) ?? [])
  file.remark(...ignoredIn(file, ['arguments']))
  return []
}
