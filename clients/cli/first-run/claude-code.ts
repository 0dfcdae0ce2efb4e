import { join } from 'node:path'
import type { JsonObject } from 'taploop'
import { addressOf, isObject, type SettingsFile } from 'taploop/kit'
import {
  claudeCodeServers,
  hooksIn,
  projectSettingsFiles,
  readSettingsFile,
} from 'taploop/kit/ecosystem'
import { localFiles, projectFolders, rootOf } from 'taploop/kit/workspace'
import type { DefaultOptions } from 'taploop/plugins'
import { atTerminal, consent, type Prompter } from './prompter.ts'
import { rememberOptions } from './settings.ts'

/**
 * Offers what the user has set up for Claude Code and not yet decided on, and saves the answers.
 * True if the settings may have changed.
 */
export async function offerClaudeCode(
  options: DefaultOptions,
  cwd: string,
  prompter: Prompter = atTerminal,
): Promise<boolean> {
  const { home, userHome, mcp, 'command-hooks': hooks } = options
  if (!home || !userHome) return false
  const anchor = join(userHome, '.claude')
  const own = await readSettingsFile(localFiles(anchor, {}), anchor, 'settings.json')
  const disk = addressOf(cwd) ? undefined : localFiles(await rootOf(cwd), {})
  let isChanged = false

  const offer = async (plugin: string, title: string, lines: string[]): Promise<void> => {
    const fromClaudeCode = await consent(prompter, title, lines, 'Use them in Taploop too?')
    if (fromClaudeCode === undefined) return
    await rememberOptions(home, plugin, { fromClaudeCode })
    prompter.say(`Saved as "fromClaudeCode" under "${plugin}" in Taploop's settings.`)
    isChanged = true
  }
  if (
    own &&
    !own.values.disableAllHooks &&
    hooks !== false &&
    hooks?.fromClaudeCode === undefined
  ) {
    const { statusLine } = own.values
    await offer(
      'command-hooks',
      `Your hooks in ${own.path} would run unasked in every folder, even one that you do not trust:`,
      [
        ...hooksIn(own.values).map(({ event, handler }) => `${event}: ${runs(handler)}`),
        ...(statusLine ? [`statusLine: ${runs(statusLine)}`] : []),
      ],
    )
  }
  if (mcp !== false && mcp?.fromClaudeCode === undefined) {
    // The session says what is wrong with the file.
    const found = await claudeCodeServers(userHome, disk ? await projectFolders(disk) : []).catch(
      () => undefined,
    )
    const lines = Object.entries(found?.servers ?? {}).map(
      ([name, entry]) => `${name}: ${runs(entry)}`,
    )
    await offer('mcp', `Your MCP servers in ${found?.path} would start with each session:`, lines)
  }

  const files = [
    ...(own ? [{ ...own, scope: 'user' }] : []),
    ...(disk ? await projectSettingsFiles(disk, home) : []).map(file => ({
      ...file,
      scope: 'project',
    })),
  ] as (SettingsFile & { values: JsonObject })[]
  if (options.loader === false || options['project-settings'] === false) return isChanged
  if (!files.some(({ values }) => values.enabledPlugins || values.extraKnownMarketplaces))
    return isChanged
  const { offerPlugins } = await import('./plugins.ts')
  return (await offerPlugins({ ...options, home, userHome }, cwd, files, prompter)) || isChanged
}

/** Without variables, headers or a query, which hold keys. */
function runs(entry: unknown): string {
  if (!isObject(entry)) return String(entry)
  const { command, args = [], url, prompt } = entry
  return url
    ? String(url).replace(/[?#].*|(?<=\/\/)[^/]*@/gs, '')
    : [command ?? prompt, args].flat().join(' ')
}
