import { errorInfo, messageOf } from 'taploop'
import {
  type Installing,
  type Marketplace,
  type Outcome,
  openMarketplace,
  type Plan,
} from 'taploop/marketplace'
import { homeFolder } from '../../common/setup/home.ts'
import { readSettings, repositoryAbove } from '../../common/setup/settings.ts'
import { oneLine } from '../../common/wording/index.ts'
import { type Parsed, parse } from '../commands/declaration.ts'
import { helpFor } from '../commands/help.ts'
import { packageCommands } from '../commands/packages.ts'
import { exitSoon } from '../io/exit.ts'
import { labelOf, printPlan, printTable } from '../io/packages.ts'
import { escapedJson, say } from '../io/print.ts'
import { Interrupted, withProgress } from '../io/progress.ts'
import { question } from '../io/question.ts'
import { userAccess } from '../setup/user-access.ts'

type Request = Parsed<typeof packageCommands>

/** Runs one of the marketplace's commands, and gives the exit code. */
export async function command(name: string, argv: string[]): Promise<number> {
  const request = parse(packageCommands, name, argv)
  if (request.verb === 'help') return console.log(helpFor(packageCommands, name)) ?? 0
  const [home, cwd] = [homeFolder(process.env), process.cwd()]
  const tries = /^(install|update|enable|disable|remove)$/.test(request.verb)
  const settings = tries ? await readSettings(home) : {}
  const market = openMarketplace({ home, cwd, settings, ...userAccess })
  const project = repositoryAbove(cwd) ?? cwd
  if (/^(search|list|marketplace)/.test(request.verb)) return runQuery(market, request, project)
  try {
    return await change(market, request, project)
  } finally {
    exitSoon()
  }
}

async function runQuery(
  market: Marketplace,
  { verb, words, flags }: Request,
  project: string,
): Promise<number> {
  const [first = ''] = words
  function print<Item>(
    items: Item[],
    none: string,
    row: (item: Item) => (string | undefined)[],
  ): void {
    if (flags.output === 'json') console.log(escapedJson(items))
    else if (items.length === 0) say(none)
    else printTable(items.map(row))
  }

  if (verb === 'search') {
    const { results, problems } = await withProgress(watching =>
      market.search(words.join(' '), watching),
    )
    print(results, 'No package matches.', ({ marketplace, name, version, kind, description }) => {
      return [`${marketplace}:${name}`, version, kind, description]
    })
    for (const problem of problems) say(`warning: ${oneLine(problem)}`, 'yellow')
    return problems.length > 0 && results.length === 0 ? 1 : 0
  }
  if (verb === 'list') {
    const listed = (await market.list({ project })).filter(
      each => !flags.project || each.scope === 'project',
    )
    print(
      listed,
      'Nothing is installed. See: taploop search',
      ({ name, version, kind, scope, state, from }) => {
        return [name, version, kind, scope, state, from]
      },
    )
  } else if (verb === 'marketplace add') {
    const added = await withProgress(watching =>
      market.addMarketplace(first, { ...watching, name: flags.name }),
    )
    for (const reason of added.skipped) say(`warning: skipped ${oneLine(reason)}`, 'yellow')
    console.log(`Added the marketplace ${added.name}. See what it has with: taploop search`)
  } else if (verb === 'marketplace remove') {
    await market.removeMarketplace(first)
    console.log(`Removed the marketplace ${first}. What you installed from it stays.`)
  } else print(await market.marketplaces(), '', ({ name, address }) => [name, address])
  return 0
}

/** Each package succeeds or fails by itself. */
async function change(market: Marketplace, request: Request, folder: string): Promise<number> {
  const { words, flags } = request
  const verb = request.verb === 'install' && words.length === 0 ? 'restore' : request.verb
  const given = words.map(name => ({ name, scope: flags.project ? 'project' : 'user' }))
  const chosen = words.length > 0 ? given : await everyFor(verb, market, folder, flags.project)
  if (chosen.length === 0)
    console.log(verb === 'restore' ? 'Nothing is missing.' : 'Nothing is installed.')
  let code = 0
  const left = [...chosen]
  /** How many in a row were put off, as another package needs them. */
  let putOff = 0
  for (let next = left.shift(); next; next = left.shift()) {
    const { name, scope } = next
    try {
      const done = await withProgress(({ clear, ...watching }) => {
        const confirm = (plan: Plan): Promise<boolean> =>
          clear() ?? confirmPlan(plan, flags.yes, watching.signal)
        const project = scope === 'project' ? folder : undefined
        return apply(market, verb, name, { ...watching, project, confirm })
      })
      putOff = 0
      if (done === undefined) code ||= 1
      console.log(done ?? `${oneLine(name)} was not installed.`)
    } catch (error) {
      if (error instanceof Interrupted || chosen.length === 1) throw error
      // What needs it may be among those still to go.
      if (errorInfo(error).code === 'package_needed' && putOff++ < left.length) {
        left.push(next)
        continue
      }
      say(`taploop: ${oneLine(`${name}: ${messageOf(error)}`)}`)
      code = 2
    }
  }
  return code
}

async function everyFor(verb: string, market: Marketplace, project: string, onlyProject = false) {
  const listed = await market.list({ project })
  if (verb === 'update') return listed.filter(({ scope }) => (scope === 'project') === onlyProject)
  return listed.filter(
    ({ scope, state }) => state === 'missing' && (!onlyProject || scope === 'project'),
  )
}

/** Gives the line to print, or nothing if the person said no. */
async function apply(
  market: Marketplace,
  verb: string,
  name: string,
  options: Installing,
): Promise<string | undefined> {
  if (verb === 'enable' || verb === 'disable' || verb === 'remove') {
    await market[verb](name, options)
    return `${name} is ${verb}d.`
  }
  const { status, plan }: Outcome = await market[verb as 'install' | 'update' | 'restore'](
    name,
    options,
  )
  if (status === 'unconfirmed') return undefined
  if (status === 'unchanged') return `${labelOf(plan)} is up to date.`
  const trust =
    plan.scope === 'project' && plan.runsCode ? ' Sessions run it once you trust this folder.' : ''
  return `Installed ${labelOf(plan)}.${trust}`
}

async function confirmPlan(
  plan: Plan,
  yes: boolean | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  printPlan(plan)
  if (yes) return true
  if (!(process.stdin.isTTY && process.stdout.isTTY)) {
    say('There is no terminal to ask at. To install this, add --yes.')
    return false
  }
  const read = (line: string): string | undefined => /^(y(es)?|no?)$/i.exec(line)?.[0]
  const answer = await question('Install it? [y]es, [n]o: ', read, signal)
  signal.throwIfAborted()
  return /^y/i.test(answer ?? '')
}
