import { type Agent, type Entries, type Hooks, textOf } from 'taploop'
import { appendNote, followEntries, head } from 'taploop/kit'

type LoadedSkill = Entries['skill.loaded']

const maxRestoredChars = 20_000
/** Enough of a skill's start to tell that it is there, whole or cut. */
const recognisable = 1000

const ofSubagent = (): LoadedSkill[] => []

/** Whether the model can still see this text. */
export function isInHistory({ messages }: Agent, text: string): boolean {
  return messages.some(message => {
    if (message.role === 'tool') return message.results.some(each => textOf(each).includes(text))
    return message.role === 'user' && message.source === 'skills' && textOf(message).includes(text)
  })
}

/** The skills that each agent of a session has loaded. */
export class LoadedSkills {
  readonly #entries

  constructor(hooks: Hooks) {
    this.#entries = followEntries(hooks, 'skill.loaded', 'splice')
  }

  async add(agent: Agent, skill: LoadedSkill): Promise<void> {
    if (agent.parentId !== undefined) agent.state(ofSubagent).push(skill)
    await agent.append({ type: 'skill.loaded', ...skill })
  }

  /** The latest text of each skill since the conversation began, newest first. */
  of(agent: Agent): LoadedSkill[] {
    const all = agent.parentId === undefined ? this.#ofMain() : agent.state(ofSubagent)
    return all.filter(skill => skill === all.findLast(({ name }) => name === skill.name)).reverse()
  }

  /** Appends the skills that a splice took away. The newest get the room first. */
  async restore(agent: Agent, maxChars: number): Promise<void> {
    let room = maxChars
    for (const { name, text } of this.of(agent)) {
      if (isInHistory(agent, head(text, recognisable))) continue
      const kept = room < recognisable ? '' : head(text, Math.min(room, maxRestoredChars))
      room -= kept.length
      const cut = `\n[The skill ${name} is cut short. Load it again if you need the rest.]`
      await appendNote(agent, 'skills', kept === text ? text : kept + cut)
    }
  }

  #ofMain(): LoadedSkill[] {
    const entries = this.#entries(Number.POSITIVE_INFINITY)
    const cleared = entries.findLastIndex(each => each.type === 'splice' && each.reason === 'clear')
    return entries.slice(cleared + 1).filter(each => each.type === 'skill.loaded')
  }
}
