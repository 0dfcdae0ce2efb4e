import type { Call } from 'taploop'
import { clip, type Examined, type Ruling, type ShellOperation, yieldThread } from 'taploop/kit'
import { isDestructive, parseLine, textOfWords } from 'taploop/kit/permissions'
import type { Judgement } from '../judgement.ts'
import { rulingBy } from '../rules/match.ts'
import type { Rule } from '../rules/parse.ts'
import { isOthers } from '../worktrees.ts'
import type { Access, Found } from './accesses.ts'
import { leftBySandbox, sandboxRulings } from './confined.ts'
import { secretsNotice } from './secrets.ts'
import { survey } from './survey.ts'

/** How many of a traversal's withheld files are named. */
const maxNamed = 20
/** A search of more files would fill the log with their names. */
const maxLogged = 100
const narrow = 'Narrow the command, so that it leaves this file out.'

/** The files that a call's line reads, where it does not name them all. */
export const expandedReads = new WeakMap<Call, readonly string[]>()

/** Judges a shell line, and with it every read and edit that is found in it. */
export async function lineRulings(
  { confined, ...declared }: ShellOperation,
  judgement: Judgement,
  wary: boolean,
): Promise<Ruling[]> {
  // In any other mode a sandbox earns nothing.
  const passes = confined && judgement.context.mode === 'sandboxed'
  const shell: ShellOperation = passes ? { ...declared, confined } : declared
  const line = await parseLine(shell.command)
  await yieldThread()
  // The survey runs git and ripgrep, which a line that is denied as it stands must not cause.
  const unseen: Examined<'shell'> = { ...shell, parts: [], warnings: line.warnings }
  const denials = line.commands
    .map(command => judgement.rules.againstCommand(command))
    .concat(judgement.rules.against(unseen))
    .flatMap(rule => (rule?.outcome === 'deny' ? rulingBy(rule, unseen) : []))
  if (denials.length > 0) return denials

  const { parts, found, flags, edits, acting } = await survey(line, shell.cwd, judgement, wary)
  const words = [
    ...line.commands.flatMap(({ words }) => words),
    ...line.redirects.map(({ target }) => target),
  ]
  // Names that are listed for `xargs` may be read by it.
  const passesNames = line.commands.some(({ source }) => source)
  const expands = passesNames || words.some(word => word.pattern || word.loop)
  const read = found
    .flatMap(({ access }) => {
      if (access.type === 'traversal') return access.files.length > maxLogged ? [] : access.files
      if (access.type === 'names') return passesNames && !access.at.isFolder ? access.at : []
      return expands && access.type === 'contents' ? access.at : []
    })
    .flatMap(({ path, realPath }) => [path, realPath])
  if (read.length > 0) expandedReads.set(judgement.context.call, [...new Set(read)])
  const operation: Examined<'shell'> = { ...shell, parts, warnings: [...flags] }
  const onLine = await judgement.on(operation)
  const asking = onLine.findLast(({ outcome }) => outcome === 'ask')
  const notice = asking && (await secretsNotice(acting, judgement))
  const noticed = (ruling: Ruling): Ruling =>
    notice && ruling === asking
      ? { ...ruling, reason: `${ruling.reason ?? ''} ${notice}`.trim() }
      : ruling
  const rulings = [...onLine.map(noticed), ...edits]

  for (const command of line.commands) {
    await yieldThread()
    const sure = judgement.rules.againstCommand(command)
    const unsure = judgement.rules.perhapsAgainstCommand(command)
    if (sure) rulings.push(rulingBy(sure, operation))
    else if (unsure) rulings.push(doubt(unsure, 'What it would run is not known', operation))
    const refusal = isDestructive(command.words) && judgement.againstChange(operation)
    const said = `\`${clip(textOfWords(command.words), 200)}\``
    if (refusal) rulings.push({ ...refusal, reason: `${refusal.reason} ${said} is destructive.` })
  }
  const accesses = wary ? found.flatMap(takenAsSure) : found
  for (const each of passes ? accesses.flatMap(one => leftBySandbox(one, judgement)) : accesses)
    rulings.push(...(await accessRulings(each, operation, judgement)))
  return [...rulings, ...(await sandboxRulings(line, operation, judgement))]
}

/** A file that a command only names may be read, and may be written. */
function takenAsSure({ access, text }: Found): Found[] {
  const accesses: Access[] =
    access.type === 'mention'
      ? [
          { ...access, type: 'contents' },
          { ...access, type: 'edit' },
        ]
      : [access]
  return accesses.map(each => ({ access: each, text, guessed: false }))
}

async function accessRulings(
  { access, text, guessed }: Found,
  line: Examined<'shell'>,
  judgement: Judgement,
): Promise<Ruling[]> {
  const { rules } = judgement
  await yieldThread()
  const judge = async (operation: Examined): Promise<Ruling[]> =>
    guessed ? judgement.byRules(operation) : judgement.on(operation)

  switch (access.type) {
    case 'edit':
      return judge({ kind: 'edit', ...access.at })
    case 'names':
    case 'contents':
      return judge({ kind: 'read', ...access.at, reveals: access.type })
    case 'mention': {
      const operation = { kind: 'read', ...access.at, reveals: 'contents' } as const
      const rule = judgement.ruleAgainst(operation)
      const exists = rule?.specifier && (await judgement.policy.places.exists(operation.path))
      if (rule && exists) return [doubt(rule, 'The line names it', operation)]
      if (!isOthers(operation.realPath, judgement.context.agent)) return []
      const reason = `It may change ${operation.path}, which is not in this agent's work tree.`
      return [judgement.byGate({ reason, operation: line })]
    }
    case 'within':
      for (const file of access.files) {
        await yieldThread()
        const operation = { kind: access.kind, ...file, reveals: 'contents' } as const
        const rule = judgement.ruleAgainst(operation)
        if (rule?.specifier)
          return [doubt(rule, 'The line names a folder that holds it', operation)]
      }
      return []
    case 'traversal': {
      const withheld: Record<'deny' | 'ask', Ruling[]> = { deny: [], ask: [] }
      for (const file of access.files) {
        await yieldThread()
        for (const ruling of await judge({ kind: 'read', ...file, reveals: 'contents' })) {
          if (ruling.outcome !== 'allow' && withheld[ruling.outcome].length < maxNamed)
            withheld[ruling.outcome].push({ ...ruling, reason: `${ruling.reason ?? ''} ${narrow}` })
        }
      }
      return [...withheld.deny, ...withheld.ask]
    }
    case 'history': {
      const reason = `An earlier version of ${access.path} may hold a password or token. ${narrow}`
      return guessed ? [] : [judgement.byGate({ reason, operation: line })]
    }
    case 'unknown': {
      const refusal = access.kind === 'edit' && judgement.againstChange(line)
      if (refusal) return [refusal]
      const verb = access.kind === 'edit' ? 'writes' : 'reads'
      const what = `What \`${clip(text, 200)}\` ${verb} is not known beforehand`
      const rule = rules.perhapsAgainstPath(access.kind)
      if (rule) return [doubt(rule, what, line)]
      return guessed ? [] : [judgement.byGate({ reason: `${what}.`, operation: line })]
    }
  }
}

/** A rule that may apply asks, in every mode. */
function doubt(rule: Rule, why: string, operation: Examined): Ruling {
  const reason = `${why}, and the rule ${rule.text} may apply.`
  return { ...rulingBy(rule, operation), outcome: 'ask', reason }
}
