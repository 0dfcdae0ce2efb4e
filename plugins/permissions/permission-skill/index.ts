import { configurable, type Examined, type LayerContext, type Verdict } from 'taploop/kit'
import { byRuleOrGrant, permissionLayer } from 'taploop/kit/permissions'

/** The built-in judge of skills: each passes by a rule, or once it is granted by name. */
export function judgeSkill(operation: Examined<'skill'>, context: LayerContext): Promise<Verdict> {
  const { name } = operation
  return byRuleOrGrant(operation, context, {
    subject: name,
    reason: `No rule or grant allows the skill ${JSON.stringify(name)}.`,
    rule: /^[\p{L}\p{M}\p{N}_.:/-]+$/u.test(name) ? `Skill(${name})` : undefined,
  })
}

/** Asks before a skill is loaded, until that skill is granted for the project. */
export const permissionSkill = configurable<Record<never, never>>({
  name: 'permission-skill',
  create: () => permissionLayer({ name: 'permission-skill', kind: 'skill', judge: judgeSkill }),
})
