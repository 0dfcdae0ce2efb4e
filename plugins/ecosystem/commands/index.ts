import type { SessionContext } from 'taploop'
import { Commands } from '../../contracts/commands.ts'
import { CommandFiles, CommandHooks } from '../../contracts/extensions.ts'
import { Models } from '../../contracts/models.ts'
import { Permissions } from '../../contracts/permissions.ts'
import { Settings } from '../../contracts/settings.ts'
import { Tools } from '../../contracts/tools.ts'
import { Workspace } from '../../contracts/workspace.ts'
import { configurable } from '../../shared/configurable.ts'
import { recallConsent } from '../../shared/markdown/consent.ts'
import { invoking } from '../../shared/markdown/invoke.ts'
import { type Collection, Library } from '../../shared/markdown/library.ts'
import { ParsedFiles } from '../../shared/markdown/parsed.ts'
import { type MarkdownOptions, markdownProperties } from '../../shared/markdown/places.ts'
import { type PromptFile, promptFile } from '../../shared/markdown/prompt-file.ts'
import { Restrictions } from '../../shared/markdown/restrictions.ts'
import type { Kind } from '../../shared/markdown/scan.ts'
import type { Install } from '../../shared/markdown/settle.ts'
import { slashCommandsOf } from '../../shared/markdown/slash.ts'
import { appendNote } from '../../shared/notes.ts'

const kind: Kind<PromptFile> = {
  name: 'command-file',
  folder: 'commands',
  read: file => promptFile(file, file.stem),
}

/** Makes a slash command of each Markdown file in the `commands` folders. */
export const commands = configurable<MarkdownOptions, Collection<PromptFile>>({
  name: 'commands',
  properties: markdownProperties,
  create: options => ({
    provides: [CommandFiles],
    needs: [Tools, Permissions],
    uses: [Commands, Workspace, Models, Settings, CommandHooks],
    setup: () => ({ kind, options, parsed: new ParsedFiles() }),
    apply(context, collection) {
      const restrictions = new Restrictions(context, 'command')
      let install: Install<PromptFile> | undefined
      recallConsent(context.hooks)
      const library: Library<PromptFile> = new Library(context, collection, files => {
        install ??= installer(context, restrictions, () => library.invalidate())
        return install(files)
      })
      context.provide(CommandFiles, library)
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
      const text = await invoke(file, args, agent)
      await appendNote(agent, 'commands', `The user's /${file.name} stands for this:\n\n${text}`)
    },
    changed,
  )
}
