import { dirname } from 'node:path'
import type { ActiveAgent } from 'taploop'
import type { ToolHandler } from 'taploop/kit'
import {
  appendNote,
  defineAction,
  idleAgent,
  isNote,
  noArguments,
  pathsUsedBy,
  projectPathOf,
} from 'taploop/kit'
import { gather, type InstructionFile, render } from './gather.ts'
import { projectPlace, promptPlaces, setups, topOf } from './places.ts'
import { foldersBetween } from './sources.ts'

/** Any tool's input may hold a path, and the folders on the way to one grow with its square. */
const maxPathChars = 4096

/** The folders below the workspace's root, and the rules with `paths`, that an agent has met. */
export const seenPaths = (): Set<string> => new Set()

/** The rules with `paths`, by the subfolder that they were found in, or else the workspace's root. */
const pathRules = (): Map<string, InstructionFile[]> => new Map()

const reported = (): Set<string> => new Set()

/** The instructions, as the system prompt holds them. */
export async function forPrompt(agent: ActiveAgent): Promise<string> {
  return textOf(
    setAsideRules(await promptFiles(agent), setups.of(agent).workspace.root, agent),
    agent,
  )
}

export const listFiles = defineAction({
  name: 'instructions.list',
  description: 'List the instruction files that a turn would read at its start, in order.',
  access: 'read',
  schema: noArguments,
  async run(_args, main) {
    const agent = idleAgent({ agent: main, signal: setups.of(main).signal })
    const files = await promptFiles(agent)
    // For its warning about a file that does not fit.
    textOf(
      files.filter(({ paths }) => !paths),
      agent,
    )
    return files.map(({ path, paths }) => ({ path, ...(paths && { paths: paths.globs }) }))
  },
})

async function promptFiles(agent: ActiveAgent): Promise<InstructionFile[]> {
  return gather(await promptPlaces(agent), setups.of(agent).maxChars, reporter(agent))
}

/** Keeps the rules with `paths` for later, and returns the files that count at once. */
function setAsideRules(
  files: InstructionFile[],
  folder: string,
  agent: ActiveAgent,
): InstructionFile[] {
  const rules = files.filter(({ paths }) => paths)
  if (rules.length > 0) agent.state(pathRules).set(folder, rules)
  else agent.state(pathRules).delete(folder)
  return files.filter(({ paths }) => !paths)
}

/** Wraps `tool`: gives the instructions for a file when the agent first touches it. */
export function tellOfPaths(next: ToolHandler, agent: ActiveAgent): ToolHandler {
  return async call => {
    const output = await next(call)
    for (const path of pathsUsedBy(call, output))
      if (path.length <= maxPathChars) await touch(projectPathOf(path, agent), agent)
    return output
  }
}

async function touch(path: string, agent: ActiveAgent): Promise<void> {
  const { maxChars, workspace } = setups.of(agent)
  const seen = agent.state(seenPaths)
  const isNew = (each: string): boolean => !seen.has(each) && Boolean(seen.add(each))
  for (const folder of foldersBetween(workspace.root, dirname(path)).filter(isNew)) {
    const place = projectPlace(folder, await topOf(agent), agent)
    await tell(
      setAsideRules(await gather([place], maxChars, reporter(agent)), folder, agent),
      agent,
    )
  }
  const rules = [...agent.state(pathRules).values()].flat()
  await tell(
    rules.filter(each => each.paths?.matches(path) && isNew(each.path)),
    agent,
  )
}

async function tell(files: InstructionFile[], agent: ActiveAgent): Promise<void> {
  // A resumed history may hold some already.
  const isTold = ({ path, text }: InstructionFile): boolean =>
    agent.messages.some(
      each => isNote(each, 'instructions', `## ${path}`) && isNote(each, 'instructions', text),
    )
  const text = textOf(
    files.filter(file => !isTold(file)),
    agent,
  )
  if (text) await appendNote(agent, 'instructions', text)
}

function textOf(files: InstructionFile[], agent: ActiveAgent): string {
  return render(files, setups.of(agent).maxChars, reporter(agent))
}

/** Warns of each problem once in a session. */
function reporter({ main }: ActiveAgent): (message: string) => void {
  return message => {
    if (main.state(reported).has(message)) return
    main.state(reported).add(message)
    main.emit({ type: 'diagnostic', level: 'warning', code: 'instructions_skipped', message })
  }
}
