// A tenant as a list of named settings. The command and the operator's page read and change these.
import { type Json, type JsonObject, TaploopError } from 'taploop'
import { isObject } from 'taploop/kit'
import type { Tenant } from '../types.ts'
import { holdsSecret } from './secrets.ts'

/** One value of a tenant's. */
export interface Setting {
  /** `root`, `limits.NAME`, `allow.RIGHT`, or a path into the options, such as `models.main.model`. */
  readonly name: string
  /** As it would be typed. Absent for a secret. */
  readonly text?: string
}

/** New values as they were typed, by the names of their settings. `null` removes one, as `default` does a limit. */
export type Changes = Readonly<Record<string, string | null>>

type Path = readonly string[]
type Tree = { [key: string]: Json }

/** No default plugin has one of these names. */
const outsideOptions = ['root', 'limits', 'allow']
const part = /[^."]+|"(?:[^"\\\p{Cc}]|\\["\\])+"/gu
const wholeName = new RegExp(`^(?:${part.source})(?:\\.(?:${part.source}))*$`, 'u')

const refuse = (problem: string): TaploopError => new TaploopError('invalid_tenant', problem)

/** A part that has a dot is in double quotes. */
export function nameOf(path: Path): string {
  return path.map(key => (/^[^."]+$/.test(key) ? key : JSON.stringify(key))).join('.')
}

function pathOf(name: string): Path {
  const parts = wholeName.test(name) ? (name.match(part) ?? []) : []
  const path = parts.map(key => (key.startsWith('"') ? (JSON.parse(key) as string) : key))
  if (path.length > 0 && !path.includes('__proto__')) return path
  throw refuse('A setting is named by its path, such as models.main.model or limits.streams.')
}

/** Every value that is set. A list is one value. */
function valuesOf({ root, options, limits, allow }: Tenant): [Path, Json][] {
  const leaves = (path: Path, value: unknown): [Path, Json][] => {
    if (!isObject(value)) return value === undefined ? [] : [[path, value as Json]]
    const inner = Object.entries(value).flatMap(([key, each]) => leaves([...path, key], each))
    if (inner.length > 0 || outsideOptions.includes(nameOf(path))) return inner
    return [[path, path.length === 1 ? true : {}]]
  }
  return leaves([], { root, ...options, limits, allow })
}

/** A tenant's settings, without the values of secrets. */
export function shownSettings(tenant: Tenant): Setting[] {
  return valuesOf(tenant).map(([path, value]) => ({
    name: nameOf(path),
    ...(!holdsSecret(path, value) && { text: textOf(path, value) }),
  }))
}

/** What differs between two states of a tenant. A secret is named, and has no text. */
export function differences(before: Tenant, after: Tenant): { old?: Setting; now?: Setting }[] {
  const [old, now] = [byName(before), byName(after)]
  const names = [...new Set([...old.keys(), ...now.keys()])]
  // A plugin that loses its last option, or gets its first, has not been turned on or off.
  const isOnlyEmpty = (name: string): boolean =>
    (old.get(name) ?? now.get(name))?.json === 'true' &&
    !(old.has(name) && now.has(name)) &&
    names.some(other => other.startsWith(`${name}.`))
  return names
    .filter(name => !isOnlyEmpty(name))
    .filter(name => old.get(name)?.json !== now.get(name)?.json)
    .map(name => ({ old: old.get(name)?.setting, now: now.get(name)?.setting }))
}

function byName(tenant: Tenant): Map<string, { setting?: Setting; json: string }> {
  const settings = shownSettings(tenant)
  return new Map(
    valuesOf(tenant).map(([path, value], index) => [
      nameOf(path),
      { setting: settings[index], json: JSON.stringify(value) },
    ]),
  )
}

/** The tenant with these changes, and with all else as it was. It is not checked. */
export function withChanges(tenant: Tenant, changes: Changes): Tenant {
  const { name, options, paused: kept, ...others } = structuredClone(tenant)
  const tree = { ...options, ...others } as unknown as Tree
  const paused: Tree = { ...(kept as Tree) }
  for (const [setting, text] of Object.entries(changes)) {
    const path = pathOf(setting)
    const [first = ''] = path
    if (first === 'limits' && text === 'default') delete (tree.limits as Tree)?.[path[1] ?? '']
    else if (text === null) remove(tree, path)
    else if (path.length > 1 || outsideOptions.includes(first)) put(tree, path, parse(path, text))
    else tree[first] = switched(parse(path, text), first, tree[first], paused)
    if (tree[first] !== false) delete paused[first]
  }
  const { root, limits = {}, allow = {}, ...rest } = tree
  const hasPaused = Object.keys(paused).length > 0
  return { name, root, options: rest, limits, allow, ...(hasPaused && { paused }) } as Tenant
}

/** `withChanges` for a stored tenant. It refuses to send a stored secret to another host. */
export function withStoredChanges(tenant: Tenant, changes: Changes): Tenant {
  const changed = withChanges(tenant, changes)
  const given = Object.keys(changes).map(pathOf)
  const hosts = hostsOf(tenant)
  for (const [name, host] of hostsOf(changed)) {
    if ((hosts.get(name) ?? host) === host) continue
    const carried = valuesOf(changed).flatMap(([path]) => {
      const isSent =
        nameOf(path.slice(0, -1)) === `${name}.headers` ||
        [`${name}.apiKey`, `${name}.oauth.clientSecret`, `${name}.headersHelper`].includes(
          nameOf(path),
        )
      const isGiven = given.some(each => each.every((key, at) => key === path[at]))
      return isSent && !isGiven ? nameOf(path) : []
    })
    if (carried.length > 0)
      throw refuse(
        `That would send the stored ${carried.join(' and ')} to another host. Give what is meant for that host in the same change, or unset it.`,
      )
  }
  return changed
}

/** Where each model's and MCP server's requests go, by the name of its settings. */
function hostsOf({ options = {} }: Tenant): Map<string, Json | undefined> {
  const { models, mcp } = options as Tree
  const inside = (path: Path, all: Json | undefined) =>
    Object.entries(isObject(all) ? all : {}).flatMap(([name, own]) => {
      if (!isObject(own)) return []
      const url = own.baseUrl ?? own.url ?? own.serverUrl ?? own.httpUrl
      const host = typeof url === 'string' ? (URL.parse(url)?.origin ?? url) : own.provider
      return [[nameOf([...path, name]), host] as const]
    })
  const servers = isObject(mcp) ? mcp.servers : undefined
  return new Map([...inside(['models'], models), ...inside(['mcp', 'servers'], servers)])
}

/** `false` turns a plugin off and puts its options aside, and `true` brings them back. */
function switched(value: Json, plugin: string, now: Json | undefined, paused: Tree): Json {
  if (value === false && isObject(now) && Object.keys(now).length > 0) paused[plugin] = now
  return value === true ? now || (paused[plugin] ?? {}) : value
}

function put(tree: Tree, path: Path, value: Json): void {
  let holder = tree
  for (const [index, key] of path.slice(0, -1).entries()) {
    if (!Object.hasOwn(holder, key) || holder[key] === undefined) holder[key] = {}
    const inner = holder[key]
    const name = nameOf(path.slice(0, index + 1))
    if (inner === false && index === 0) throw refuse(`${name} is off. Set it to true first.`)
    if (!isObject(inner)) throw refuse(`${name} is a single value. Set it as a whole.`)
    holder = inner as Tree
  }
  holder[path.at(-1) as string] = value
}

/** What it leaves empty goes too, but not a plugin, since `{}` turns some on. */
function remove(tree: Tree, path: Path, depth = 0): void {
  const key = path[depth] as string
  const inner = Object.hasOwn(tree, key) ? tree[key] : undefined
  const isLast = depth === path.length - 1
  if (inner === undefined || (!isLast && !isObject(inner)))
    throw refuse(`${nameOf(path)} is not set, so it cannot be removed.`)
  if (!isLast) remove(inner as Tree, path, depth + 1)
  if (isLast || (depth > 0 && Object.keys(inner as JsonObject).length === 0)) delete tree[key]
}

/** These are text even where they look like a number. */
function isText(path: Path): boolean {
  const [plugin] = path
  if (plugin === 'models' && path.length === 3)
    return /^(provider|model|apiKey)$/.test(path[2] ?? '')
  return plugin === 'root' || /^(env|headers)$/.test(path.at(-2) ?? '')
}

/** JSON if it is that, and otherwise text. No error quotes it, since it may be a secret. */
function parse(path: Path, text: string): Json {
  if (isText(path)) return text
  // As a number it would be shown.
  if (/(key|token|secret|password)$/i.test(path.at(-1) ?? '') && /^\d+$/.test(text)) return text
  try {
    return JSON.parse(text)
  } catch {
    if (!/^\s*[[{]/.test(text)) return text
    throw refuse(`The value of ${nameOf(path)} is not valid JSON. Write a list as ["a", "b"].`)
  }
}

function textOf(path: Path, value: Json): string {
  if (typeof value !== 'string') return JSON.stringify(value)
  const isPlain = !/^\s*[[{]|\p{Cc}/u.test(value) && parse(path, value) === value
  return isPlain || isText(path) ? value : JSON.stringify(value)
}
