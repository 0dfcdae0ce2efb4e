// Pages bundle this file, so it imports only types.
import type { Plan } from './plan.ts'

/** A plan as rows of a label and a text, for a person. The texts are the package's: show them as text. */
export function describePlan(plan: Plan): [label: string, text: string][] {
  const { contents, installed } = plan
  const { hooks, servers } = contents
  const count = (noun: string, names: readonly string[]): string[] =>
    names.length > 0
      ? [`${names.length} ${noun}${names.length > 1 ? 's' : ''}: ${names.join(', ')}`]
      : []
  const joined = (texts: readonly string[]): string[] =>
    texts.length > 0 ? [texts.join(', ')] : []
  const rows: Record<string, readonly string[]> = {
    From: [plan.from],
    Hash: [`${plan.hash} (files)`, ...(plan.integrity ? [`${plan.integrity} (archive)`] : [])],
    Adds: [
      ...(contents.code ? ['a plugin'] : []),
      ...count('skill', contents.skills),
      ...count('command', contents.commands),
      ...count('agent', contents.agents),
      ...count(
        'hook',
        hooks.map(({ event }) => event),
      ),
      ...count(
        'MCP server',
        servers.flatMap(({ name, isLanguageServer }) => (isLanguageServer ? [] : name)),
      ),
      ...count(
        'language server',
        servers.flatMap(({ name, isLanguageServer }) => (isLanguageServer ? name : [])),
      ),
    ],
    'Runs code': [
      plan.runsCode ? 'Yes, with your rights and without asking.' : 'Not by itself.',
      ...(contents.code ? ['Its plugin runs inside Taploop, from the install on.'] : []),
      ...(contents.programs ? [`On the PATH: ${contents.programs.join(', ')}`] : []),
      ...hooks.map(({ event, runs }) => `At ${event}: ${runs}`),
      ...servers.flatMap(({ name, runs }) => (runs ? [`Server ${name}: ${runs}`] : [])),
    ],
    Connects: servers.flatMap(({ url }) => url ?? []),
    Variables: joined([...new Set(servers.flatMap(({ variables }) => variables))]),
    'Asks to use': joined(contents.allowed),
    'Shell in': joined(contents.shell),
    Replaces: [
      ...contents.replaces.map(name => `the plugin ${name}`),
      ...(installed ? [`${plan.name} ${installed.version ?? ''} from ${installed.from}`] : []),
    ],
    Needs: joined(Object.entries(contents.dependencies).map(each => each.join('@'))),
    Skips: [...contents.problems, ...joined(contents.unused)],
  }
  if (rows.Replaces?.length === 0) rows.Replaces = ['Nothing.']
  return Object.entries(rows).flatMap(([label, texts]) =>
    texts.map((text, index): [string, string] => [index === 0 ? label : '', text]),
  )
}
