import type { ActionResult, ErrorInfo } from 'taploop'
import type { MarkdownListing, PluginInfo } from 'taploop/plugins'
import { counted, oneLine } from '../../common/wording/index.ts'

/** What `taploop doctor` has seen. A part is absent if no plugin answers for it. */
export interface Findings {
  readonly cwd: string
  trusted: boolean
  /** The names of the plugins from `--plugin`. */
  given: readonly string[]
  readonly model?: ActionResult<'model.get'>
  readonly mode?: ActionResult<'mode.get'>['mode']
  readonly rules?: ActionResult<'rule.list'>
  readonly instructions?: ActionResult<'instructions.list'>
  readonly sandbox?: ActionResult<'mode.check'>
  readonly plugins?: readonly PluginInfo[]
  readonly skills?: readonly MarkdownListing[]
  readonly commands?: readonly MarkdownListing[]
  readonly agents?: readonly MarkdownListing[]
  readonly settings?: ActionResult<'settings.list'>
  readonly hooks?: ActionResult<'hook.list'>
  readonly servers?: ActionResult<'mcp.list'>
  readonly diagnostics: (ErrorInfo & { readonly level: string })[]
}

/** A session goes on after these warnings, but without something that was meant to be there. */
const losses =
  /^((skill|command_file|agent_file|hook)_skipped|invalid_((mcp|lsp)_server|settings))$/

export function isBroken({ diagnostics, servers = [] }: Findings): boolean {
  return (
    diagnostics.some(({ level, code }) => level === 'error' || losses.test(code)) ||
    servers.some(({ state }) => state === 'failed')
  )
}

/** The findings for a person, with control characters escaped. */
export function describe(findings: Findings, verbose = false): string {
  const { cwd, trusted, model, mode, rules = [], sandbox, hooks, servers, diagnostics } = findings
  const sections = {
    Folder: [`${cwd} (${trusted ? 'trusted' : 'not trusted'})`],
    Model: model ? [`${model.provider} ${model.model}`] : [],
    Permissions: [
      ...(mode ? [`mode ${mode}`] : []),
      ...rules.map(
        ({ outcome, text, origin }) => `${outcome} ${text}${origin ? ` (${origin})` : ''}`,
      ),
    ],
    Sandbox: sandbox && [sandbox.available ? 'The mode sandboxed works here.' : sandbox.reason],
    Settings: findings.settings?.flatMap(({ path, scope, ignored }) => [
      `${path} (${scope})`,
      ...ignored.map(key => `- ${key} is not used`),
    ]),
    Instructions: findings.instructions?.map(({ path, paths }) =>
      paths ? `${path} (for ${paths.join(', ')})` : path,
    ),
    Skills: findings.skills?.map(fileLine),
    Commands: findings.commands?.map(fileLine),
    Agents: findings.agents?.map(fileLine),
    'Command hooks': hooks?.hooks.map(
      ({ event, matcher, command, origin }) =>
        `${event}${matcher ? ` ${matcher}` : ''}: ${command} (${origin})`,
    ),
    'MCP servers': servers?.map(({ name, state, origin, tools, errors }) =>
      [`${name}: ${state}, ${tools.length} tools (${origin})`, ...errors].join('; '),
    ),
    Plugins: pluginLines(findings, verbose),
    // The section on settings has every key, where the diagnostic has a few.
    Diagnostics: diagnostics
      .filter(({ code }) => code !== 'settings_ignored')
      .map(({ level, message }) => `${level}: ${message}`),
  }
  const shown = Object.entries(sections).flatMap(([title, lines = []]) =>
    lines.length > 0 ? [title, ...lines.map(line => `  ${oneLine(line)}`), ''] : [],
  )
  return [...shown, verdict(findings)].join('\n')
}

function verdict(findings: Findings): string {
  if (isBroken(findings)) return 'Something is broken.'
  const lacksModel = findings.diagnostics.some(({ code }) => code === 'no_model')
  return lacksModel ? 'Nothing is broken, but the agent needs a model.' : 'Nothing is broken.'
}

/** The built-in plugins that work are only counted, unless `verbose`. */
function pluginLines({ plugins = [], given }: Findings, verbose: boolean): string[] {
  const shown = plugins.filter(
    ({ name, origin, state }) =>
      verbose || origin !== 'engine' || state !== 'active' || given.includes(name),
  )
  const rest = plugins.length - shown.length
  const summary = `${counted(rest, 'built-in plugin')}. To list them with their hooks, add --verbose.`
  return [...shown.map(pluginLine), ...(rest > 0 ? [summary] : [])]
}

function pluginLine({ name, origin, path, state, taps }: PluginInfo): string {
  const byHook = new Map<string, number[]>()
  for (const { hook, order } of taps) byHook.set(hook, [...(byHook.get(hook) ?? []), order])
  const tapped = [...byHook].map(([hook, orders]) => `${hook} ${orders.join(',')}`).join('; ')
  const from = path ? ` (${origin}, ${path})` : ''
  return `${name}${from}${state === 'active' ? '' : ` is ${state}`}${tapped && `: ${tapped}`}`
}

function fileLine({ name, path, scope, status, reasons }: MarkdownListing): string {
  const loaded = status === 'loaded'
  return `${name ? `${name} ` : ''}(${scope}, ${path})${loaded ? '' : ` is ${status}: ${reasons.join('; ')}`}`
}
