import { isAscii, isUtf8 } from 'node:buffer'
import { TaploopError, type ToolInputs } from 'taploop'
import type { Changer, Found } from 'taploop/kit/tools'
import { filePath, isBinary, maxFileBytes, missing } from 'taploop/kit/tools'
import { nearestMatch } from './nearest.ts'
import { bytewise, replace, withLf } from './splice.ts'

const maxReplacements = 100_000
const maxListed = 20

/** The tool `Edit`. */
export const edit: Changer<ToolInputs['Edit']> = {
  name: 'Edit',
  description:
    'Replaces old_string with new_string in a file. old_string must match exactly, indentation ' +
    "included and without Read's line numbers, and only once unless replace_all is set.",
  inputSchema: {
    type: 'object',
    properties: {
      file_path: filePath,
      old_string: { type: 'string' },
      new_string: { type: 'string' },
      replace_all: { type: 'boolean' },
    },
    required: ['file_path', 'old_string', 'new_string'],
    additionalProperties: false,
  },
  pathKey: 'file_path',
  reads: true,
  async change(input, found) {
    const path = input.file_path
    const [old, next] = [withLf(bytewise(input.old_string)), withLf(bytewise(input.new_string))]
    checkStrings(old, next)
    if (!found) throw missing(path)
    const { bytes } = found
    checkText(path, bytes)

    const isLegacy = !isUtf8(bytes)
    if (isLegacy && !isAscii(Buffer.from(old + next)))
      throw unsafe(path, 'Keep old_string and new_string to ASCII')
    const all = input.replace_all ?? false
    const limits = { maxMatches: all ? maxReplacements : maxListed, maxBytes: maxFileBytes }
    const { lines, mayBeInsideCharacter, result } = await replace(bytes, {
      old,
      next,
      all,
      ...limits,
    })
    await checkMatches(input, bytes, lines)
    if (isLegacy && mayBeInsideCharacter)
      throw unsafe(path, 'The match may start inside a character: start old_string elsewhere')
    if (!result)
      throw new TaploopError('file_too_large', `${path} would grow past ${maxFileBytes} bytes.`)

    const where = lines.length > 1 ? `in ${lines.length} places` : `at line ${lines[0]}`
    return { ...result, summary: `Edited ${path} ${where}.${staleRemark(found)}` }
  },
}

/** Refuses a file in which a match of bytes is no match of text. */
export function checkText(path: string, bytes: Buffer): void {
  if (!isBinary(bytes)) return
  throw new TaploopError(
    'not_utf8',
    `${path} has NUL bytes or is UTF-16. Edit changes only text; convert it first.`,
  )
}

/** What the summary of an edit adds if somebody else has changed the file too. */
export function staleRemark({ knowledge }: Found): string {
  return knowledge === 'stale' ? ' It has other changes that you have not read.' : ''
}

function checkStrings(old: string, next: string): void {
  if (old === '')
    throw new TaploopError('invalid_input', 'old_string is empty. To create a file, use Write.')
  if (old === next)
    throw new TaploopError(
      'no_change',
      'No change: old_string and new_string are the same, apart from any line endings. ' +
        "Edit always keeps the file's own.",
    )
}

async function checkMatches(
  input: ToolInputs['Edit'],
  bytes: Buffer,
  lines: readonly number[],
): Promise<void> {
  const { file_path: path, replace_all: all } = input
  if (lines.length === 0) {
    const hint = await nearestMatch(bytes, input.old_string)
    throw new TaploopError('no_match', `old_string is not in ${path}. ${hint}`)
  }
  if (lines.length > maxReplacements)
    throw new TaploopError(
      'too_many_matches',
      `old_string is in ${path} over ${maxReplacements} times. Use a program such as sed.`,
    )
  if (all || lines.length === 1) return
  throw new TaploopError(
    'ambiguous_match',
    `old_string is in ${path} more than once, at lines ${lines.slice(0, maxListed).join(', ')}` +
      `${lines.length > maxListed ? ' and more' : ''}. ` +
      'Add the text around the one that you mean, or set replace_all.',
  )
}

/** The error for an edit that could damage a file in another encoding. */
export function unsafe(path: string, advice: string): TaploopError {
  return new TaploopError(
    'not_utf8',
    `${path} is not UTF-8, and this edit could damage it. ${advice}, or convert the file first.`,
  )
}
