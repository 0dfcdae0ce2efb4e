import type { Examined, Ruling } from 'taploop/kit'
import type { ParsedLine } from 'taploop/kit/permissions'
import type { Judgement } from '../judgement.ts'
import type { Found } from './accesses.ts'
import { lossesOf } from './losses.ts'

/**
 * What is still to be judged of a confined line's access: nothing, if the sandbox settles it, and
 * otherwise the access, as a guess if only the user's rules have a say.
 */
export function leftBySandbox(found: Found, judgement: Judgement): Found[] {
  const { access, text } = found
  const byRules = { ...found, guessed: true }
  const edits = access.type === 'edit' || ('kind' in access && access.kind === 'edit')
  if (edits && judgement.againstChange()) return [found]
  if ('at' in access && access.at.place !== 'workspace') return [byRules]
  // A sandbox can protect only what exists, so the edit layer keeps its say.
  if (edits) return [access.type === 'edit' ? found : byRules]

  // Git prints a file from its objects, where no sandbox hides it.
  const isHidden = !judgement.policy.sandbox.isWorkspace && !/\bgit\b/.test(text)
  if (access.type === 'unknown') return isHidden ? [] : [byRules]
  if (!isHidden) return [found]
  if (!('files' in access)) return [byRules]
  const files = access.files.filter(
    file =>
      judgement.ruleAgainst({ kind: 'read', ...file, reveals: 'contents' })?.outcome === 'ask',
  )
  return [{ ...byRules, access: { ...access, files } }]
}

/** The questions that only the mode `sandboxed` has about a line. */
export async function sandboxRulings(
  line: ParsedLine,
  operation: Examined<'shell'>,
  judgement: Judgement,
): Promise<Ruling[]> {
  const { policy, context } = judgement
  const ask = (reason: string): Ruling => judgement.byGate({ reason, operation })
  if (operation.confined) return (await lossesOf(line, operation.cwd, judgement)).map(ask)

  // The `npm test` that a rule allows is not that of a folder which a confined command has made.
  const isRuled = operation.parts.some(part => !part.readsOnly && part.allowedBy)
  if (!policy.sandbox.hasOutside(context.mode) || !isRuled) return []
  if (operation.cwd === policy.places.folder) return []
  return [
    ask(
      'An earlier command left the shell in this folder. Rules hold from the top of the project.',
    ),
  ]
}
