import {
  addPromptSection,
  CommandHooks,
  Commands,
  configurable,
  isRewind,
  Models,
  Permissions,
  Settings,
  Skills,
  Tools,
  Ui,
  Workspace,
} from 'taploop/kit'
import {
  type Collection,
  MarkdownFiles,
  type MarkdownOptions,
  markdownCollection,
  markdownProperties,
  Restrictions,
  recallConsent,
} from 'taploop/kit/ecosystem'
import { loadedSkills, restoreSkills } from './loaded.ts'
import { Offer } from './offer.ts'
import { preloadSkills } from './preload.ts'
import { type Skill, skillKind } from './skill.ts'

export type { MarkdownOptions } from 'taploop/kit/ecosystem'

/** Options of `skills`. */
export interface SkillsOptions extends MarkdownOptions {
  /** The most characters of the list of skills in the system prompt. Default: 8,000. */
  readonly maxListChars?: number
}

/** Lists skills in the system prompt, and loads one through `Skill` or its slash command. */
export const skills = configurable<SkillsOptions, Collection<Skill>>({
  name: 'skills',
  properties: { ...markdownProperties, maxListChars: { type: 'integer', minimum: 100 } },
  create: ({ maxListChars = 8000, ...options }) => ({
    provides: [Skills],
    needs: [Tools, Permissions],
    uses: [Commands, Workspace, Models, Settings, CommandHooks, Ui],
    state: [loadedSkills],
    ...markdownCollection(skillKind, options),
    apply(context, collection) {
      const { hooks, optional } = context
      const restrictions = new Restrictions(context, 'skill')
      let offer: Offer | undefined
      recallConsent(hooks)
      const registry = new MarkdownFiles(context, collection, found => {
        offer ??= new Offer(context, restrictions, maxListChars)
        return offer.install(found)
      })
      context.provide(Skills, registry)

      addPromptSection(hooks, {
        name: 'skills',
        // Ahead of the project's instructions, which have the last word.
        stage: 'recover',
        read: agent => offer?.listFor(agent) ?? '',
      })

      hooks.beforeStep.tap('folders', agent =>
        agent.traits.skills ? preloadSkills(context, offer, agent) : offer?.reopenFolders(),
      )

      hooks.restore.tap('loaded', async (agent, splice) => {
        if (splice.reason === 'clear' || isRewind(splice)) return offer?.closeFolders()
        const window = optional(Models)?.get(agent.traits.model)?.contextWindow ?? 200_000
        // About an eighth of the window, at four characters a token.
        await restoreSkills(agent, Math.min(window / 2, 100_000))
      })
    },
  }),
})
