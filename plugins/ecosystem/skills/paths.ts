import type { SessionContext } from 'taploop'
import { appendNote, isNote, pathsUsedBy, projectPathOf, Tools } from 'taploop/kit'
import { catalogueOf } from './catalogue.ts'
import type { Skill } from './skill.ts'

/** Tells an agent of each skill with `paths` when it touches a file that the skill is for. */
export function tellOfPaths(
  { hooks, use }: SessionContext,
  offered: () => readonly Skill[],
  maxChars: number,
): void {
  hooks.tool.tap('paths', (next, agent) => async call => {
    const output = await next(call)
    const used = pathsUsedBy(call, output).map(path => projectPathOf(path, agent))
    const isTold = ({ name }: Skill): boolean =>
      agent.messages.some(message => isNote(message, 'skill-paths', `\n- ${name}: `))
    const fitting = offered().filter(
      skill => used.some(path => skill.paths?.matches(path)) && !isTold(skill),
    )
    if (fitting.length > 0 && use(Tools).get('Skill', agent))
      await appendNote(agent, 'skill-paths', catalogueOf(fitting, maxChars).text)
    return output
  })
}
