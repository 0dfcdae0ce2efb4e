import type { AgentDefinition } from 'taploop/kit'
import type { FoundFile } from 'taploop/kit/ecosystem'
import {
  broken,
  descriptionIn,
  disallowedIn,
  effortIn,
  fieldIn,
  flagIn,
  ignoredIn,
  listIn,
  textIn,
  withVariables,
} from 'taploop/kit/ecosystem'
import { toolsIn } from './tools.ts'

const unsupported = ['mcpServers', 'memory', 'background']

/** The kind of sub-agent that a file describes. What cannot be expressed is narrowed. */
export function definitionOf(file: FoundFile): AgentDefinition {
  const description = descriptionIn(file)
  if (!description) throw broken(1, 'it has no description and no text')
  // The one mode that only takes away.
  const plans = textIn(file, 'permissionMode') === 'plan'
  file.remark(...ignoredIn(file, plans ? unsupported : ['permissionMode', ...unsupported]))
  if (file.bundle && fieldIn(file, 'hooks'))
    file.remark('the agents of a bundle run no "hooks", so a call that one would check asks')

  const { readBody, variables } = file
  const disallowed = disallowedIn(file)
  for (const { names, specifier } of disallowed)
    if (specifier) file.remark(`all of ${names.join(', ')} is disallowed, not only (${specifier})`)
  return {
    name: file.qualify(textIn(file, 'name') ?? file.stem.replace(/^.*:|\.agent$/g, '')),
    description,
    prompt: withVariables(file.body, variables) || description,
    ...(readBody && {
      readPrompt: async () => withVariables(await readBody(), variables) || description,
    }),
    tools: toolsIn(file),
    disallowedTools: disallowed.flatMap(({ names }) => names),
    model: textIn(file, 'model'),
    effort: effortIn(file),
    skills: listIn(file, 'skills'),
    readOnly: plans || flagIn(file, 'readOnly'),
    isolation: isolationIn(file),
    maxSteps: maxStepsIn(file),
  }
}

function isolationIn(file: FoundFile): AgentDefinition['isolation'] {
  const text = textIn(file, 'isolation')?.toLowerCase()
  if (text === undefined || text === 'worktree') return text
  if (text === 'none') return undefined
  throw broken(fieldIn(file, 'isolation')?.line ?? 1, '"isolation" must be worktree or none')
}

function maxStepsIn(file: FoundFile): number | undefined {
  const field = fieldIn(file, 'maxTurns')
  if (!field) return undefined
  const steps = typeof field.value === 'object' ? 0 : Number(field.value)
  if (Number.isInteger(steps) && steps > 0) return steps
  throw broken(field.line, '"maxTurns" must be a whole number above 0')
}
