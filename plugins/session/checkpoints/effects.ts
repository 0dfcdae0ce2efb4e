import { dirname, resolve } from 'node:path'
import type { ActiveAgent, Call } from 'taploop'
import type {
  Operation,
  RewindGap,
  Ruling,
  ShellOperation,
  Tool,
  WorkspaceService,
} from 'taploop/kit'
import { head, isCall } from 'taploop/kit'
import type { Redirect, ShellWord, SimpleCommand } from 'taploop/kit/permissions'
import { native, onlyReads, parseLine, writtenBy } from 'taploop/kit/permissions'
import { commandStarts } from 'taploop/kit/tools'
import { liesIn } from 'taploop/kit/workspace'

/** The files that a call may change, and what else it may do that cannot be undone. */
export interface Effects {
  readonly paths: readonly string[]
  readonly gaps: readonly RewindGap[]
  readonly command?: WritingCommand
}

/** A shell line that may change files which it does not spell out. */
export interface WritingCommand {
  readonly gap: RewindGap
  /** The files and folders that it visibly writes. */
  readonly written: readonly string[]
  /** It writes nothing else. */
  readonly spelledOut: boolean
  /** What it gives to `cp`. */
  readonly copied: readonly string[]
  /** It runs `mv` or `ln`. */
  readonly moves: boolean
  /** It starts something with `&`. */
  readonly startsJob: boolean
  /** When its shell began to run, if that is known. */
  started(): number | undefined
}

/** What is known of a call besides its tool. */
export interface CallFacts {
  readonly call: Call
  readonly agent: ActiveAgent
  readonly workspace: WorkspaceService
  /** What the gate said of it. */
  readonly rulings: readonly Ruling[]
}

/** These lead somewhere else for the shell than they do for the engine. */
const streams = /^\/(dev\/(null|tty|std\w+|fd\/.*)|proc\/.*)$/

/** Works out a call's effects from what its tool declares. */
export async function effectsOf(tool: Tool, known: CallFacts): Promise<Effects> {
  const { call } = known
  if (!tool.operations) return { paths: [], gaps: [{ kind: 'tool', subject: tool.name }] }
  const operations = await tool.operations(call.input, known.agent)
  const all = await Promise.all(operations.map(each => operationEffects(each, known)))
  const paths = all.flatMap(({ paths }) => paths)
  const gaps = all.flatMap(({ gaps }) => gaps)
  const command = all.find(({ command }) => command)?.command
  if (!command || !isCall(call, 'Bash') || !call.input.input_to) return { paths, gaps, command }
  // A task's input is declared with all that came before, which is not what was typed.
  const gap = commandGap(call.input.command)
  return { paths, gaps: [gap], command: { ...command, gap } }
}

/** A rewind leaves an agent's work tree alone: that work reaches the project only by a merge. */
export function beyondWorktree(effects: Effects, { traits: { worktree } }: ActiveAgent): Effects {
  if (!worktree) return effects
  return {
    paths: effects.paths.filter(path => !liesIn(worktree.top, path)),
    gaps: effects.gaps.filter(({ kind }) => kind !== 'command'),
  }
}

/** The gap that a command leaves. */
export function commandGap(command: string): RewindGap {
  return { kind: 'command', subject: head(command, 200) }
}

async function operationEffects(operation: Operation, known: CallFacts): Promise<Effects> {
  if (operation.kind === 'shell') return lineEffects(operation, known)
  if (operation.kind === 'edit') return { paths: [operation.path], gaps: [] }
  if (operation.kind !== 'mcp') return { paths: [], gaps: [] }
  return { paths: [], gaps: [{ kind: 'mcp', subject: `${operation.server}/${operation.tool}` }] }
}

/** The gate's rulings name only one of the files that pass for the same reason, hence the parse. */
async function lineEffects(
  { command, cwd }: ShellOperation,
  { call, workspace, rulings }: CallFacts,
): Promise<Effects> {
  const readsOnly = rulings.some(
    ({ operation: line }) =>
      line?.kind === 'shell' && line.command === command && onlyReads(line, undefined),
  )
  if (readsOnly && !command.includes('>')) return { paths: [], gaps: [] }
  const { redirects, commands, warnings, startsJob } = await parseLine(command)
  const targets = redirects
    .filter(({ kind, target }) => kind === 'edit' && !streams.test(target.value ?? ''))
    .flatMap(redirect => pathsOf(redirect, cwd, workspace))
  const named = targets.filter(path => path !== undefined)
  const paths = await withoutTemporary(named, workspace)
  if (readsOnly && targets.length === 0) return { paths, gaps: [] }

  const gap = commandGap(command)
  const isKnown = warnings.length === 0 && !startsJob && named.length === targets.length
  if (isKnown && commands.every(isPlain)) return { paths, gaps: [{ ...gap, recorded: true }] }
  const operandsBy = (pick: typeof writtenBy): (string | undefined)[] =>
    commands.flatMap(({ words: [program, ...args], cdPaths }) => {
      const names = new Set(
        pick(
          program?.value ?? '',
          args.map(({ value }) => value ?? ''),
        ),
      )
      return args
        .filter(({ value }) => names.has(value ?? ''))
        .flatMap(target => pathsOf({ target, cdPaths }, cwd, workspace))
    })
  const operands = operandsBy(writtenBy)
  const copied = operandsBy((program, args) => (program === 'cp' ? args : [])).flatMap(
    path => path ?? [],
  )
  const written = [...paths, ...operands.filter(path => path !== undefined)]
  const spelledOut =
    isKnown &&
    !operands.includes(undefined) &&
    commands.every(each => isPlain(each) || writesOnlyOperands(each))
  const moves = /\b(mv|ln)\b/.test(command)
  const started = (): number | undefined => commandStarts.get(call)
  const writing = { gap, written, spelledOut, copied, moves, startsJob, started }
  return { paths, gaps: [gap], command: writing }
}

/** A log in a temporary folder is no part of the work, and a job may still be writing it. */
async function withoutTemporary(
  paths: readonly string[],
  workspace: WorkspaceService,
): Promise<string[]> {
  if (paths.length === 0) return []
  const real = (path: string): Promise<string> => workspace.realPath(path).catch(() => path)
  const folders = await Promise.all([workspace.env.TMPDIR || '/tmp', '/tmp'].map(real))
  const reals = await Promise.all(paths.map(real))
  const isTemporary = (path = ''): boolean =>
    !liesIn(workspace.root, path) &&
    // Further down there may be other projects.
    folders.some(each =>
      /\.(log|out|err)$/.test(path) ? liesIn(each, path) : each === dirname(path),
    )
  return paths.filter((_, index) => !isTemporary(reals[index]))
}

/** Whether it ends at once, and writes nothing but its output. A bare `cat` takes a here-document. */
function isPlain({ written: [name, ...rest] }: SimpleCommand): boolean {
  if (!name) return true
  return name.value === 'cat' ? rest.length === 0 : /^(echo|printf|cd)$/.test(name.value ?? '')
}

/** Other options, such as `cp -t` and `sed -i.bak`, write elsewhere. */
function writesOnlyOperands({ written: [name, ...rest] }: SimpleCommand): boolean {
  const isSimple = ({ value }: ShellWord): boolean => /^([^-]|-[aEfpRrv]*[ei]?$)/.test(value ?? '')
  return /^(cp|mkdir|rm|sed|sleep|tee|touch)$/.test(name?.value ?? '') && rest.every(isSimple)
}

/** One for each folder that it may run in. A wrong one is harmless, since it does not change. */
function pathsOf(
  { target, cdPaths }: Pick<Redirect, 'target' | 'cdPaths'>,
  cwd: string,
  workspace: WorkspaceService,
): (string | undefined)[] {
  const pathOf = ({ value, pattern, home }: ShellWord): string | undefined => {
    if (!value || pattern || value.includes('\0') || (home && !workspace.env.HOME)) return undefined
    if (home) return workspace.resolve(value)
    return value.startsWith('~') ? `./${value}` : native(value)
  }
  return cdPaths.map(cdPath => {
    const moves = cdPath.filter(move => !move.failed).map(pathOf)
    const path = pathOf(target)
    if (path === undefined || !moves.every(move => move !== undefined)) return undefined
    return workspace.resolve(path, resolve(cwd, ...moves))
  })
}
