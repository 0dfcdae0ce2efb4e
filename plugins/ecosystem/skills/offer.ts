import type { ActiveAgent, Call, SessionContext } from 'taploop'
import { appendNote, Permissions, Settings, Tools, Workspace } from 'taploop/kit'
import type { Install, Restrictions } from 'taploop/kit/ecosystem'
import { type Invoke, invoking, slashCommandsOf } from 'taploop/kit/ecosystem'
import { catalogueOf } from './catalogue.ts'
import { openFolder } from './folders.ts'
import { isInHistory, loadedSkills } from './loaded.ts'
import { tellOfPaths } from './paths.ts'
import type { Skill } from './skill.ts'
import { skillTool } from './tool.ts'

/** The skills of a session that has some, as its model and its user are offered them. */
export class Offer {
  readonly #context: SessionContext
  readonly #maxListChars: number
  readonly #invoke: Invoke
  readonly #offerCommands: Install<Skill>
  readonly #openFolders = new Map<string, Promise<() => void>>()
  all: readonly Skill[] = []
  #catalogue: ReturnType<typeof catalogueOf> = { text: '' }
  #hasTool = false

  constructor(context: SessionContext, restrictions: Restrictions, maxListChars: number) {
    this.#context = context
    this.#maxListChars = maxListChars
    this.#invoke = invoking(context, 'ApproveSkillTools', restrictions)
    this.#offerCommands = slashCommandsOf<Skill>(context, 'skill', async (skill, args, agent) =>
      appendNote(agent, 'skills', await this.load(skill, args, agent)),
    )
    tellOfPaths(context, () => this.all.filter(skill => skill.modelInvocable), maxListChars)
  }

  /** Puts these in place of the earlier ones, as far as `skillOverrides` lets them. */
  install(found: readonly Skill[]): ReturnType<Install<Skill>> {
    const { agent, use, optional } = this.#context
    const setBy = ({ name }: Skill, value: string): string | undefined =>
      optional(Settings)?.files.find(({ values }) => values.skillOverrides?.[name] === value)?.path
    this.all = found
      .filter(skill => !setBy(skill, 'off'))
      .map(skill =>
        setBy(skill, 'user-invocable-only') ? { ...skill, modelInvocable: false } : skill,
      )
    const told = this.#catalogue.shortfall
    const offered = this.all.filter(skill => skill.modelInvocable)
    this.#catalogue = catalogueOf(
      offered.filter(({ paths }) => !paths),
      this.#maxListChars,
    )
    const { shortfall: message } = this.#catalogue
    if (message && message !== told)
      agent.emit({ type: 'diagnostic', level: 'info', code: 'skill_list_cut', message })
    // The tool stays when the last skill goes, so that the tool list holds still.
    if (!this.#hasTool && offered.length > 0)
      use(Tools).register(skillTool(() => this.all, this.load.bind(this)))
    this.#hasTool ||= offered.length > 0

    const problems = new Map(this.#offerCommands(this.all))
    for (const skill of found.filter(each => setBy(each, 'off'))) {
      const reason = `skillOverrides in ${setBy(skill, 'off')} turns it off`
      problems.set(skill.name, { status: 'shadowed', reason })
    }
    return problems
  }

  /** The list for an agent's system prompt. */
  listFor(agent: ActiveAgent): string {
    const specs = this.#hasTool ? this.#context.use(Tools).specsFor(agent) : []
    return specs.some(({ name }) => name === 'Skill') ? this.#catalogue.text : ''
  }

  /** After a resume or a rewind, the folders of the skills that still stand are opened anew. */
  async reopenFolders(): Promise<void> {
    for (const { name } of loadedSkills.of(this.#context.agent)) {
      const skill = this.all.find(each => each.name === name)
      if (skill) await this.#open(skill)
    }
  }

  async closeFolders(): Promise<void> {
    for (const close of this.#openFolders.values()) (await close)()
    this.#openFolders.clear()
  }

  async #open(skill: Skill): Promise<void> {
    const { use, optional } = this.#context
    if (this.#isInReach(skill) && !this.#openFolders.has(skill.folder))
      this.#openFolders.set(
        skill.folder,
        openFolder(skill, use(Permissions), optional(Workspace)?.root),
      )
    await this.#openFolders.get(skill.folder)
  }

  /** The user's own skills lie on this machine, and a workspace at an address has other files. */
  #isInReach({ scope }: Skill): boolean {
    return scope === 'project' || !this.#context.optional(Workspace)?.address
  }

  /** Gives what the agent is to read. */
  async load(skill: Skill, args: string, agent: ActiveAgent, call?: Call): Promise<string> {
    const { name, folder } = skill
    await this.#open(skill)
    const where = this.#isInReach(skill) ? `in ${folder}` : 'on another machine, out of your reach.'
    const frame = (body: string): string =>
      `The skill ${name}. Its other files are ${where}\n\n${body}\n[End of ${name}]`
    const { type, text } = await this.#invoke(skill, { args, agent, call }, frame)
    if (type === 'answer') return text
    if (isInHistory(agent, text)) return `The skill ${name} is loaded already. Follow it.`
    await agent.append({ type: 'skill.loaded', name, text })
    return text
  }
}
