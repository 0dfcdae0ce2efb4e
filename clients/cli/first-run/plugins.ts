import { join, resolve } from 'node:path'
import { type JsonObject, messageOf } from 'taploop'
import { isObject, type SettingsFile } from 'taploop/kit'
import { enabledPluginsIn, readSettingsFile } from 'taploop/kit/ecosystem'
import { localFiles } from 'taploop/kit/workspace'
import { openMarketplace, type Plan } from 'taploop/marketplace'
import type { DefaultOptions } from 'taploop/plugins'
import { readSettings, repositoryAbove } from '../../common/setup/settings.ts'
import { oneLine } from '../../common/wording/index.ts'
import { printPlan } from '../io/packages.ts'
import { Interrupted, withProgress } from '../io/progress.ts'
import { userAccess } from '../setup/user-access.ts'
import { consent, type Prompter, yesOrNo } from './prompter.ts'
import { rememberOptions } from './settings.ts'

type File = SettingsFile & { readonly values: JsonObject }

/** Claude Code knows it without being told. */
const official = ['claude-plugins-official', 'github:anthropics/claude-plugins-official'] as const

/** Offers the plugins and marketplaces that these files name. True if a refusal was saved. */
export async function offerPlugins(
  options: DefaultOptions & { readonly home: string; readonly userHome: string },
  cwd: string,
  files: readonly File[],
  prompter: Prompter,
): Promise<boolean> {
  const { home, userHome, 'project-settings': own } = options
  const before = (own ? own.declinedPlugins : undefined) ?? []
  const market = openMarketplace({ home, settings: await readSettings(home), ...userAccess })
  const project = files.some(({ scope }) => scope === 'project')
    ? (repositoryAbove(cwd) ?? cwd)
    : undefined
  const installed = (await market.list({ project })).map(({ name }) => name)
  const added = new Map((await market.marketplaces()).map(({ name, address }) => [name, address]))
  const addresses = await addressesIn(files, userHome)

  const plugins = enabledPluginsIn(files).filter(
    ({ id, name }) => !before.includes(id) && !installed.includes(name),
  )
  const listed = files.flatMap(({ values }) => Object.keys(Object(values.extraKnownMarketplaces)))
  const markets = [
    ...new Set([
      ...plugins.map(each => each.marketplace),
      ...listed.filter(name => !before.includes(`@${name}`)),
    ]),
  ].filter(name => !added.has(name))
  const ids = [...plugins.map(({ id }) => id), ...markets.map(name => `@${name}`)]
  const lines = [
    ...plugins.map(
      ({ id, file }) => `${id}, for ${file.scope === 'user' ? 'you' : 'this project'}`,
    ),
    ...markets.map(
      name =>
        `the marketplace ${name}: ${addresses.get(name) ?? 'no address that Taploop can use'}`,
    ),
  ]
  const title = "Claude Code's settings name these, which Taploop does not have:"
  const agreed = await consent(prompter, title, lines, 'Fetch them, and confirm each plugin?')
  if (agreed === undefined) return false
  const declined = agreed ? [] : ids

  /** Each succeeds or fails by itself. */
  async function attempt(id: string, work: () => Promise<unknown>): Promise<void> {
    try {
      await work()
    } catch (error) {
      if (error instanceof Interrupted) throw error
      prompter.say(oneLine(`${id}: ${messageOf(error)}`))
      if ((await yesOrNo(prompter, 'Offer it again next time?')) === false) declined.push(id)
    }
  }
  for (const name of agreed ? markets : [])
    await attempt(`@${name}`, async () => {
      const address = addresses.get(name)
      if (!address) throw new Error(`Add it with: taploop marketplace add ADDRESS --name ${name}`)
      await withProgress(watching => market.addMarketplace(address, { ...watching, name }))
      added.set(name, address)
    })
  for (const { id, name, marketplace, file } of agreed ? plugins : []) {
    if (!added.has(marketplace)) {
      if (declined.includes(`@${marketplace}`)) declined.push(id)
      continue
    }
    await attempt(id, async () => {
      const { status } = await withProgress(({ clear, ...watching }) =>
        market.install(`${marketplace}:${name}`, {
          ...watching,
          project: file.scope === 'project' ? project : undefined,
          async confirm(plan: Plan) {
            clear()
            printPlan(plan)
            const answer = await yesOrNo(prompter, 'Install it?')
            if (answer === false) declined.push(id)
            return answer === true
          },
        }),
      )
      if (status === 'installed') prompter.say(`Installed ${name}.`)
    })
  }
  if (declined.length === 0) return false
  const declinedPlugins = [...new Set([...before, ...declined])]
  await rememberOptions(home, 'project-settings', { declinedPlugins })
  prompter.say('Saved as "declinedPlugins" under "project-settings" in Taploop\'s settings.')
  return true
}

/** By name. A project cannot give another address to a marketplace that its user knows. */
async function addressesIn(files: readonly File[], userHome: string): Promise<Map<string, string>> {
  const anchor = join(userHome, '.claude', 'plugins')
  const known = await readSettingsFile(
    localFiles(anchor, {}),
    anchor,
    'known_marketplaces.json',
  ).catch(() => undefined)
  const from = (scope: string) =>
    files
      .filter(file => file.scope === scope)
      .map(file => ({ anchor: file.anchor, entries: file.values.extraKnownMarketplaces }))
  const found = [...from('project'), { anchor, entries: known?.values }, ...from('user')].flatMap(
    ({ anchor, entries }) =>
      Object.entries(isObject(entries) ? entries : {}).flatMap(([name, entry]) => {
        const address = isObject(entry) && isObject(entry.source) && addressIn(entry.source, anchor)
        return address ? [[name, address] as const] : []
      }),
  )
  return new Map([...found, official])
}

function addressIn(
  { source, repo, url, path, ref }: JsonObject,
  anchor: string,
): string | undefined {
  const at = ref ? `#${ref}` : ''
  if (source === 'github') return `github:${repo}${at}`
  if (source === 'git') return `${/^(https?|file):/.test(String(url)) ? 'git+' : ''}${url}${at}`
  if (source === 'url') return String(url)
  if (source !== 'directory' && source !== 'file') return undefined
  return resolve(anchor, String(path)).replace(/[\\/]\.claude-plugin[\\/]marketplace\.json$/, '')
}
