import { type Agent, type Entries, textOf } from 'taploop'
import { appendNote, defineState, head, isNote, sentMessages } from 'taploop/kit'

type LoadedSkill = Entries['skill.loaded']

const maxRestoredChars = 20_000
/** Enough of a skill's start to tell that it is there, whole or cut. */
const recognisable = 1000

/** The latest text of each skill that an agent has loaded since its conversation began, newest first. */
export const loadedSkills = defineState<readonly LoadedSkill[]>({
  initial: [],
  reduce: {
    'skill.loaded': (skills, entry) => [entry, ...skills.filter(({ name }) => name !== entry.name)],
  },
})

/** Whether the model can still see this text. */
export function isInHistory(agent: Agent, text: string): boolean {
  return sentMessages(agent).some(message => {
    if (message.role === 'tool') return message.results.some(each => textOf(each).includes(text))
    return isNote(message, 'skills', text)
  })
}

/** Appends the skills that a splice took away. The newest get the room first. */
export async function restoreSkills(agent: Agent, maxChars: number): Promise<void> {
  let room = maxChars
  for (const { name, text } of loadedSkills.of(agent)) {
    if (isInHistory(agent, head(text, recognisable))) continue
    const kept = room < recognisable ? '' : head(text, Math.min(room, maxRestoredChars))
    room -= kept.length
    const cut = `\n[The skill ${name} is cut short. Load it again if you need the rest.]`
    await appendNote(agent, 'skills', kept === text ? text : kept + cut)
  }
}
