import type { SettingsService } from 'taploop/kit'
import type { InstallProblem } from 'taploop/kit/ecosystem'
import type { Offer } from './offer.ts'
import type { Skill } from './skill.ts'

/** Offers the skills that no `skillOverrides` turns off, less those that it keeps from the model. */
export function installOverridden(
  found: readonly Skill[],
  settings: SettingsService | undefined,
  offer: Offer,
): ReadonlyMap<Skill, InstallProblem> {
  const setBy = ({ name }: Skill, value: string): string | undefined =>
    settings?.files.find(({ values }) => values.skillOverrides?.[name] === value)?.path
  const offered = new Map(
    found
      .filter(skill => !setBy(skill, 'off'))
      .map(skill => [
        skill,
        setBy(skill, 'user-invocable-only') ? { ...skill, modelInvocable: false } : skill,
      ]),
  )
  const problems = offer.install([...offered.values()])
  return new Map(
    found.flatMap(skill => {
      const installed = offered.get(skill)
      const reason = `skillOverrides in ${setBy(skill, 'off')} turns it off`
      const problem = installed ? problems.get(installed) : { status: 'shadowed' as const, reason }
      return problem ? [[skill, problem]] : []
    }),
  )
}
