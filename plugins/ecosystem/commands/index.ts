import type { SessionContext } from 'taploop'
import {
  appendNote,
  CommandFiles,
  CommandHooks,
  Commands,
  configurable,
  Models,
  Permissions,
  Settings,
  Tools,
  Ui,
  Workspace,
} from 'taploop/kit'
import type { Install, Kind } from 'taploop/kit/ecosystem'
import {
  type Collection,
  ignoredIn,
  invoking,
  MarkdownFiles,
  type MarkdownOptions,
  markdownCollection,
  markdownProperties,
  type PromptFile,
  promptFile,
  Restrictions,
  recallConsent,
  slashCommandsOf,
} from 'taploop/kit/ecosystem'

const kind: Kind<PromptFile> = {
  name: 'command-file',
  folder: 'commands',
  read(file) {
    file.remark(...ignoredIn(file, ['paths']))
    return promptFile(file, file.stem)
  },
}

/** Loads each Markdown file in the `commands` folders as a slash command. */
export const commands = configurable<MarkdownOptions, Collection<PromptFile>>({
  name: 'commands',
  properties: markdownProperties,
  create: options => ({
    provides: [CommandFiles],
    needs: [Tools, Permissions],
    uses: [Commands, Workspace, Models, Settings, CommandHooks, Ui],
    ...markdownCollection(kind, options),
    apply(context, collection) {
      const restrictions = new Restrictions(context, 'command')
      let install: Install<PromptFile> | undefined
      recallConsent(context.hooks)
      const registry: MarkdownFiles<PromptFile> = new MarkdownFiles(context, collection, files => {
        install ??= installer(context, restrictions, () => registry.invalidate())
        return install(files)
      })
      context.provide(CommandFiles, registry)
    },
  }),
})

function installer(
  context: SessionContext,
  restrictions: Restrictions,
  changed: () => void,
): Install<PromptFile> {
  const invoke = invoking(context, 'ApproveCommandTools', restrictions)
  return slashCommandsOf(
    context,
    'command',
    async (file, args, agent) => {
      const { type, text } = await invoke(file, { args, agent })
      const lead = type === 'text' ? `The user's /${file.name} stands for this:\n\n` : ''
      await appendNote(agent, 'commands', lead + text)
    },
    changed,
  )
}
