import { type ActiveAgent, type Call, TaploopError, type ToolInputs } from 'taploop'
import type { Tool } from 'taploop/kit'
import type { Skill } from './skill.ts'

const inputSchema = {
  type: 'object',
  properties: {
    skill: { type: 'string' },
    args: { type: 'string' },
  },
  required: ['skill'],
  additionalProperties: false,
}

/** The tool `Skill`. `all` gives every skill, also those that the model may not load. */
export function skillTool(
  all: () => readonly Skill[],
  load: (skill: Skill, args: string, agent: ActiveAgent, call: Call) => Promise<string>,
): Tool<ToolInputs['Skill']> {
  const demand = (given: string): Skill => demandSkill(all(), given)
  return {
    name: 'Skill',
    description: 'Loads a listed skill, for you to follow.',
    inputSchema,
    staysInContext: true,
    prepare({ skill, args }) {
      const { name, allowed } = demand(skill)
      return { skill: name, args, ...(allowed.length > 0 && { allowWithoutAsking: allowed }) }
    },
    operations: ({ skill }) => [{ kind: 'skill', name: skill }],
    run: ({ skill, args = '' }, { agent, call }) => load(demand(skill), args.trim(), agent, call),
  }
}

/** The skill that the model means, if it may load it. Throws `unknown_skill`. */
export function demandSkill(all: readonly Skill[], given: string): Skill {
  const wanted = given.trim().replace(/^\//, '').toLowerCase()
  const offered = all.filter(skill => skill.modelInvocable)
  // Even a skill that only a person can use keeps its name from a bundle's.
  const exact = all.find(({ name }) => name.toLowerCase() === wanted)
  // A bundle's skills name each other without the bundle.
  const near = offered.filter(({ name }) => name.toLowerCase().endsWith(`:${wanted}`))
  const skill = exact ?? (near.length === 1 ? near[0] : undefined)
  if (skill?.modelInvocable) return skill
  const names = (near.length > 0 ? near : offered).slice(0, 100).map(({ name }) => name)
  const message = `You can load no skill named "${given}". Use one of: ${names.join(', ') || 'none'}.`
  throw new TaploopError('unknown_skill', message)
}
