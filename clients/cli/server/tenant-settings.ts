import { readFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { parseSettings } from 'taploop/plugins'
import { hosting, type Tenant } from 'taploop/server'
import { escapeControls } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import type { Request } from './arguments.ts'

type Flags = Request['flags']

/** What the flags of `tenant add` or `tenant set` make of a tenant. */
export async function editOf(flags: Flags): Promise<(tenant: Tenant) => Tenant> {
  const files = pairs(flags, 'set-from', 'NAME=FILE')
  if ([flags.options, ...files.map(([, file]) => file)].filter(file => file === '-').length > 1)
    throw new Error('Only one value can be read from stdin. Give the others as files.')
  const { options: file } = flags
  const options = file && (await parseSettings(await read(file), file === '-' ? 'The input' : file))
  const limits = pairs(flags, 'limit', 'NAME=N')
  if (limits.some(([name]) => !Object.hasOwn(hosting.limitTable, name)))
    throw new Error(`--limit takes one of ${Object.keys(hosting.limitTable).join(', ')}.`)
  const given: [string, string | null][] = [
    ...pairs(flags, 'set', 'NAME=VALUE'),
    ...limits.map(([name, value]): [string, string] => [`limits.${name}`, value]),
  ]
  if (flags.root) given.push(['root', flags.root])
  for (const name of flags.unset ?? []) given.push([name, null])
  for (const right of flags.allow ?? []) given.push([`allow.${right}`, 'true'])
  for (const right of flags.forbid ?? []) given.push([`allow.${right}`, 'false'])
  for (const [name, from] of files) {
    const text = new TextDecoder().decode(await read(from)).trim()
    if (!text) throw new Error(`The value for ${name} is empty. To remove it, use --unset.`)
    given.push([name, text])
  }
  const changes = Object.fromEntries(given)
  const twice = given.find(([name, text]) => changes[name] !== text)
  if (twice) throw new Error(`${twice[0]} is given two values. Give it one.`)
  if (changes.root) changes.root = resolve(changes.root)
  return tenant =>
    options
      ? hosting.withChanges({ ...tenant, options, paused: undefined }, changes)
      : hosting.withStoredChanges(tenant, changes)
}

/** No error quotes what was given, which may be a secret. */
function pairs(flags: Flags, flag: 'set' | 'set-from' | 'limit', shape: string) {
  return (flags[flag] ?? []).map((given): [string, string] => {
    const [, name, value] = /^([^=]+)=(.+)$/s.exec(given) ?? []
    if (name && value) return [name, value]
    throw new Error(`--${flag} takes ${shape}.`)
  })
}

const read = (file: string): Promise<Buffer> =>
  file === '-' ? buffer(process.stdin) : readFile(file)

const textOf = (setting: hosting.Setting | undefined): string =>
  setting ? (setting.text ?? '(hidden)') : '(not set)'

/** Prints a tenant's settings, and the defaults of the limits that it does not set. */
export function printSettings(tenant: Tenant): void {
  const lines = hosting.shownSettings(tenant).map(each => `${each.name} = ${textOf(each)}`)
  for (const [name, limit] of Object.entries(hosting.limitTable))
    if (!Object.hasOwn(tenant.limits ?? {}, name))
      lines.push(`limits.${name} = ${limit.default ?? 'none'} (default)`)
  for (const line of lines) console.log(escapeControls(line))
}

/** Says what a command has changed. */
export function sayChanges(before: Tenant, after: Tenant): void {
  const changed = hosting.differences(before, after)
  say(changed.length > 0 ? `Changed ${after.name}.` : `${after.name} has these settings already.`)
  for (const { old, now } of changed)
    say(escapeControls(`  ${(now ?? old)?.name}: ${textOf(old)} -> ${textOf(now)}`))
}
