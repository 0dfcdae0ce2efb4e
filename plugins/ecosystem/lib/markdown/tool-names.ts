import { keyOf } from './front-matter.ts'

/** Our tools, each with its retired names and those that other agents give it. */
const otherNames: Readonly<Record<string, readonly string[]>> = {
  Read: ['view', 'readfile'],
  Write: ['writefile', 'createfile', 'applypatch'],
  Edit: ['multiedit', 'applypatch', 'editfiles', 'replace'],
  NotebookEdit: ['editnotebook'],
  Glob: ['ls', 'listdirectory', 'filesearch', 'search', 'codebase'],
  Grep: ['textsearch', 'searchfilecontent', 'search', 'codebase'],
  Bash: ['shell', 'execute', 'runcommands', 'runinterminal', 'runshellcommand', 'terminalcommand'],
  WebFetch: ['fetch', 'web'],
  WebSearch: ['googlewebsearch'],
  Agent: ['task', 'runsubagent'],
  Skill: [],
  TodoWrite: ['todo', 'todos'],
  TaskOutput: ['bashoutput'],
  TaskStop: ['killshell', 'killbash'],
}

/** The tools that files for other agents commonly name. */
export const builtInTools: readonly string[] = Object.keys(otherNames)

/** An item of a list of tools, such as `Bash(git *)`. */
export interface ToolItem {
  /** The tools that it means here. Empty if it cannot be the name of any. */
  readonly names: readonly string[]
  /** What stood in parentheses, unless that is `*`. */
  readonly specifier?: string
}

/** Reads an item. A name that is not known stays, since a plugin or a server may bring it. */
export function toolItem(item: string): ToolItem {
  const [, written = '', specifier] = /^([^(]*)(?:\((.*)\))?$/s.exec(item) ?? []
  const key = keyOf(written.replace(/^(read|edit|search|execute|web)\//, ''))
  const known = builtInTools.filter(name => keyOf(name) === key || otherNames[name]?.includes(key))
  const name = written.replace(/^([\w-]+)\/([\w*-]+)$/, 'mcp__$1__$2')
  const names = known.length > 0 || !/^[\w*-]+$/.test(name) ? known : [name]
  return specifier === undefined || specifier.trim() === '*' ? { names } : { names, specifier }
}

/** Whether a name may mean something although no tool has it yet, as a server's or a pattern. */
export function mayComeLater(name: string): boolean {
  return Object.hasOwn(otherNames, name) || /^mcp__|\*/.test(name)
}
