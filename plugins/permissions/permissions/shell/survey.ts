import { basename } from 'node:path'
import { type Ruling, type ShellPart, yieldThread } from 'taploop/kit'
import type { CdPath, ParsedLine, SimpleCommand } from 'taploop/kit/permissions'
import {
  below,
  entered,
  isCd,
  isDerived,
  isDestructive,
  isWriter,
  namesProcessEntry,
  programOf,
  readingOf,
  slashed,
  staysWhole,
  textOfWords,
  warnings,
} from 'taploop/kit/permissions'
import type { Judgement } from '../judgement.ts'
import type { Located } from '../places.ts'
import { setsNothingRisky } from '../rules/commands.ts'
import { isOthers } from '../worktrees.ts'
import {
  type Access,
  type CommandContext,
  type Effects,
  type Found,
  unknownRead,
} from './accesses.ts'
import { changesOf } from './changes.ts'
import { type Editing, editingCommands } from './editing.ts'
import { effectsOf, expandAll, guessedAccesses, redirectAccesses } from './effects.ts'
import { foldersOf } from './folders.ts'
import { choosesVersion } from './project-config.ts'

interface Survey {
  readonly parts: readonly ShellPart[]
  /** The accesses that are yet to be judged. */
  readonly found: readonly Found[]
  readonly flags: ReadonlySet<string>
  /** What allows the commands that only change files. */
  readonly edits: readonly Ruling[]
  /** The commands that may do more than read, with where each runs. */
  readonly acting: ReadonlyMap<SimpleCommand, readonly CommandContext[]>
}

/** What the commands of a line do, by the files as they are now. */
export async function survey(
  line: ParsedLine,
  cwd: string,
  judgement: Judgement,
  wary: boolean,
): Promise<Survey> {
  const { policy, rules, context, toolRule } = judgement
  const { places } = policy
  const { signal } = context.agent
  const contextsOf = async (cdPaths: readonly CdPath[]): Promise<CommandContext[]> => {
    await yieldThread()
    signal.throwIfAborted()
    return (await foldersOf(cdPaths, cwd, places)).map(folder => ({ places, folder, signal }))
  }
  const parts: ShellPart[] = []
  const found: Found[] = []
  const flags = new Set(line.warnings)
  const add = (accesses: readonly Access[], text: string, guessed?: boolean): void => {
    for (const access of accesses) found.push({ access, text, guessed })
  }

  for (const redirect of line.redirects) {
    for (const where of await contextsOf(redirect.cdPaths))
      add(await redirectAccesses(redirect, where), redirect.target.text, redirect.indirect)
  }
  const contexts = new Map<SimpleCommand, CommandContext[]>()
  for (const command of line.commands)
    contexts.set(command, await contextsOf(isCd(command) ? entered(command) : command.cdPaths))
  const outputs = editedBy(found.map(({ access }) => access))
  const redirected = outputs.map(({ realPath }) => realPath)
  let editing = new Map<SimpleCommand, Editing>()
  // In the other modes a line passes anyway, may not write, or could meet a confined command's links.
  if (/^(default|accept-edits|auto)$/.test(context.mode)) {
    await judgement.logs.expect(await outputFiles(contexts, outputs))
    editing = await editingCommands({ contexts, redirected }, judgement)
  }
  const ruled = Boolean(rules.perhapsAgainstPath('read') ?? rules.perhapsAgainstPath('edit'))
  const seen: Seen[] = []
  for (const [command, wheres] of contexts)
    seen.push(await look(command, wheres, editing.get(command), ruled))
  const writtenBesides = (own?: Seen): string[] => [
    ...new Set(
      [...outputs, ...seen.flatMap(each => (each === own ? [] : each.writes))].map(at =>
        basename(at.realPath),
      ),
    ),
  ]
  const written = writtenBesides()
  for (const { kind, target, indirect } of line.redirects)
    if (isDerived(target) && written.length > 0)
      add([{ type: 'unknown', kind }], target.text, indirect)

  const edits: Ruling[] = []
  // Such a command may move what no checkpoint has to where another discards it.
  const writesUnjudged = seen.some(each => !editing.has(each.command) && each.writes.length > 0)
  let destroys = false
  for (const each of seen) {
    await yieldThread()
    const { command, accesses, guessed, folders, readsOnly } = each
    const { assignments, words, indirect, input } = command
    const text = textOfWords([...assignments, ...command.written])
    const isMisled =
      (writesUnjudged && editing.get(command)?.discards === true) ||
      written.some(name => misleads(name, command)) ||
      (command.source !== undefined && writtenBesides(each).length > 0)
    const allowedEdits = isMisled ? undefined : editing.get(command)?.rulings
    if (allowedEdits) edits.push(...allowedEdits)
    else add(accesses, text, indirect)
    destroys ||= !allowedEdits && isDestructive(words)
    if (readsOnly && isMisled) add([unknownRead], text, indirect)
    const { worktree } = context.agent.traits
    if (wary || ruled || worktree) add(allowedEdits ? [] : guessed, text, true)
    // Whatever runs in the project may change it.
    for (const { folder } of worktree && !readsOnly ? (contexts.get(command) ?? []) : []) {
      const at = await places.locate(folder ?? '.')
      if (isOthers(at.realPath, context.agent)) add([{ type: 'edit', at }], text, true)
    }
    // Nobody is asked about what plainly writes, where nothing may be changed.
    if (judgement.againstChange())
      add(
        guessed.filter(({ type }) => type === 'edit'),
        text,
      )
    // What a listed command reads is known, and goes to the read layer.
    if (!readsOnly && namesProcessEntry(words)) flags.add(warnings.processEntry)
    // A redirect alone, as in `> file`, is no command.
    if (indirect || text === '') continue
    const [folder] = folders
    const isKnown =
      folder !== undefined && new Set(folders).size === 1 && each.expands && hasKnownWords(command)
    // A loop over a glob has known words, but its text is the same for any other.
    const exact = isKnown && !input && command.written.every(word => word.value !== undefined)
    const plain = isKnown && setsNothingRisky(command)
    const allowedBy = rules.allowingCommand(command) ?? toolRule
    const values = words.flatMap(word => word.value ?? [])
    const paths = guessed.flatMap(access => (access.type === 'mention' ? access.at : []))
    const located = { ...(isKnown && folder && { folder: slashed(folder) }), paths }
    const withVariables = [...assignments.flatMap(word => word.value ?? []), ...values]
    const facts = {
      ...(allowedEdits && { editsOnly: true }),
      ...(plain && (input ? { wordsWithInput: values } : { words: values })),
      ...(isKnown && !plain && !input && { wordsWithVariables: withVariables }),
    }
    parts.push({ text, readsOnly, exact, ...located, ...facts, allowedBy })
  }
  if (!destroys) flags.delete(warnings.destructive)
  for (const { command, readsOnly } of seen) if (readsOnly) contexts.delete(command)
  return { parts, found, flags, edits, acting: contexts }
}

/** What a command does, in all the folders that it may run in. */
interface Seen extends Effects {
  readonly command: SimpleCommand
  readonly guessed: readonly Access[]
  /** The files that it is known or guessed to write. */
  readonly writes: readonly Located[]
  /** Each file that a loop gives it stays one argument. */
  readonly expands: boolean
  /** From the top of the workspace. */
  readonly folders: readonly (string | undefined)[]
}

async function look(
  command: SimpleCommand,
  wheres: readonly CommandContext[],
  editing: Editing | undefined,
  ruled: boolean,
): Promise<Seen> {
  let readsOnly = setsNothingRisky(command)
  const [accesses, guessed]: [Access[], Access[]] = [[], []]
  const folders: (string | undefined)[] = []
  const looped = command.words.filter(word => word.loop)
  let expands = true
  for (const where of wheres) {
    await yieldThread()
    const { places, folder = '/' } = where
    const effects = await effectsOf(command, where)
    accesses.push(...effects.accesses)
    if (!effects.readsOnly) guessed.push(...(await guessedAccesses(command, where, ruled)))
    readsOnly &&= effects.readsOnly
    expands &&= !(await expandAll(looped, where)).includes(undefined)
    folders.push(below(places.folder, await places.realPath(folder)))
  }
  const writes = editing?.writes ?? editedBy([...accesses, ...guessed])
  return { command, readsOnly, accesses, guessed, writes, expands, folders }
}

function editedBy(accesses: readonly Access[]): Located[] {
  return accesses.flatMap(access => (access.type === 'edit' ? access.at : []))
}

/** The files that redirects and `tee` write, in a line that runs a program which is not listed. */
async function outputFiles(
  contexts: ReadonlyMap<SimpleCommand, readonly CommandContext[]>,
  redirected: readonly Located[],
): Promise<Located[]> {
  const files = [...redirected]
  let runs = false
  for (const [command, wheres] of contexts) {
    const [program = '', ...args] = command.words.map(word => word.value ?? '')
    const isListed = readingOf(program, args, true) !== undefined
    runs ||= program !== '' && !isListed && !isWriter(program) && !isCd(command)
    for (const where of program === 'tee' ? wheres : [])
      files.push(...((await changesOf(command, where))?.writes ?? []))
  }
  return runs ? files : []
}

/** Whether a command's words settle what it does. What a glob would destroy changes over time. */
function hasKnownWords({ assignments, written, words }: SimpleCommand): boolean {
  const wrappers = words[0] ? written.slice(0, written.indexOf(words[0])) : written
  const values = [...assignments, ...wrappers, ...words].map(word => word.value)
  if (values.includes(undefined)) return false
  return !isDestructive(words) || !/[*?[]/.test(values.join(''))
}

/** The files by which a listed program decides what to read or run. */
const heededFiles = new Map(
  Object.entries({
    rg: /ignore$/i,
    git: /^(head|commondir|objects|refs|post-index-change|post-checkout|reference-transaction)$/i,
    go: /^go\./i,
    cargo: /^rust-toolchain/i,
    rustc: /^rust-toolchain/i,
    npm: /^\.npmrc$/i,
  }),
)

/** Whether a file that the same line writes would change what a command was found to do. */
function misleads(name: string, { words }: SimpleCommand): boolean {
  const program = programOf(words[0])
  // The glob may find that file too, and then the loop makes a name that nobody has judged.
  if (words.some(isDerived) && !/^(echo|printf|basename|dirname)$/.test(program)) return true
  // A glob would pass such a name on as an option, or as several words.
  if ((name.startsWith('-') || !staysWhole(name)) && words.some(word => word.pattern)) return true
  // Any folder may be on the `PATH`.
  if (name === program) return true
  return choosesVersion(name, program) || heededFiles.get(program)?.test(name) === true
}
