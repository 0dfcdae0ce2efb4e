import { existsSync } from 'node:fs'
import { join } from 'node:path'
import type { SettingsFile, WorkspaceService } from 'taploop/kit'
import { enabledPluginsIn } from 'taploop/kit/ecosystem'

/** One message for the plugins that `enabledPlugins` names and Taploop lacks, if there are any. */
export async function missingPluginsMessage(
  files: readonly SettingsFile[],
  workspace: WorkspaceService,
  {
    home,
    declinedPlugins,
  }: { readonly home?: string; readonly declinedPlugins?: readonly string[] },
): Promise<string | undefined> {
  const missing: string[] = []
  for (const { id, name } of enabledPluginsIn(files)) {
    if (declinedPlugins?.includes(id) || (home && existsSync(join(home, 'plugins', name)))) continue
    const paths = files.map(({ anchor }) => join(anchor, '.taploop', 'plugins', name))
    const found = await Promise.all(paths.map(path => workspace.stat(path).catch(() => undefined)))
    if (!found.some(Boolean)) missing.push(id)
  }
  if (missing.length === 0) return undefined
  const more = missing.length > 20 ? ` and ${missing.length - 20} more` : ''
  return `These enabledPlugins are not installed: ${missing.slice(0, 20).join(', ')}${more}. Start taploop in a terminal to be asked, or name them in "project-settings": { "declinedPlugins": […] } in its settings.`
}
