import { type FoundFile, listIn, mayComeLater, toolItem } from 'taploop/kit/ecosystem'

const searching = ['Glob', 'Grep', 'Read']
const editing = ['Edit', 'Read', 'Write']

/** In VS Code and Copilot, one name stands for a whole job. Here an edit needs a read first. */
const toolSets = new Map([
  ...['search', 'codebase', 'usages', 'findTestFiles'].map(name => [name, searching] as const),
  ...['edit', 'editFiles'].map(name => [name, editing] as const),
  ['NotebookRead', ['Read']],
  ['web', ['WebFetch', 'WebSearch']],
])

/** The groups of those editors' own tools, which look like the servers in `server/tool`. */
const editorGroup =
  /^(read|edit|search|execute|web|vscode|agent|runCommands|runTasks|runNotebooks)\//

/** The only tools that an agent gets, under our names. Absent: all. */
export function toolsIn(file: FoundFile): string[] | undefined {
  const written = listIn(file, 'tools') ?? listIn(file, 'allowed-tools')
  if (!written) return undefined
  const [rules, unknown]: [string[], string[]] = [[], []]
  const tools = written.flatMap(item => {
    const bare = item
      .replace(/^(\w+)\/\*$/, (all, group) => (editorGroup.test(all) ? group : all))
      .replace(editorGroup, '')
    const { names, specifier } = toolItem(bare)
    const meant = toolSets.get(bare) ?? names
    if (specifier !== undefined) rules.push(item)
    else if (!meant.some(name => mayComeLater(name) || file.hasTool(name))) unknown.push(item)
    // A plugin may yet bring a tool of an unknown name.
    return specifier === undefined ? meant : []
  })
  if (rules.length > 0)
    file.remark(`its tools can only be whole tools, so it goes without ${rules.join(', ')}`)
  if (unknown.length > 0)
    file.remark(`it goes without tools that are not here: ${unknown.join(', ')}`)
  if (written.length === 0) file.remark('its list of tools is empty, so it has none')
  return [...new Set(tools)]
}
