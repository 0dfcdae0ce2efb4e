import { isUtf8 } from 'node:buffer'
import { TaploopError, type ToolInputs } from 'taploop'
import { runBounded } from 'taploop/kit'
import type { Changer, Found } from 'taploop/kit/tools'
import { filePath, isBinary, maxFileBytes } from 'taploop/kit/tools'
import { smallBytes } from 'taploop/kit/workspace'

/** The tool `Write`. */
export const write: Changer<ToolInputs['Write']> = {
  name: 'Write',
  description:
    'Creates a file and its folders, or replaces all of a file that you have read. ' +
    'To change a part, use Edit.',
  inputSchema: {
    type: 'object',
    properties: {
      file_path: filePath,
      content: { type: 'string' },
      discard_unread: { type: 'boolean', description: 'Only after a refusal that offers it' },
    },
    required: ['file_path', 'content'],
    additionalProperties: false,
  },
  pathKey: 'file_path',
  reads: false,
  async change({ file_path: path, content, discard_unread: discards }, found) {
    if (Buffer.byteLength(content) > maxFileBytes)
      throw new TaploopError('file_too_large', `Write takes at most ${maxFileBytes} bytes.`)
    if (!found) return { after: Buffer.from(content), summary: `Created ${path}.` }
    checkReplaceable(path, found)
    if (!discards) checkSeen(path, found)
    const old = found.bytes.toString()
    const after = Buffer.from(
      await runBounded(
        inStyleOf,
        { old, content },
        { size: old.length + content.length, quickSize: smallBytes, heapMb: 512 },
      ),
    )
    const summary = after.equals(found.bytes)
      ? `No change: ${path} already holds this text. Its line endings are always kept.`
      : `Replaced ${path}.`
    return { after, replaces: old, summary }
  },
}

/** Refuses to destroy a file that the agent has not read as it is now. */
export function checkRead(path: string, { bytes, knowledge }: Found, verb: string): void {
  if (knowledge === 'none' && bytes.length > 0)
    throw new TaploopError('file_unread', `${path} exists. Read it before you ${verb} it.`)
  if (knowledge === 'stale')
    throw new TaploopError(
      'file_changed',
      `${path} has changed since you read it. Read it again before you ${verb} it.`,
    )
}

/** Whether the file was read comes first, since every later answer tells of its contents. */
function checkReplaceable(path: string, found: Found): void {
  const { bytes } = found
  checkRead(path, found, 'replace')
  if (isBinary(bytes) || !isUtf8(bytes))
    throw new TaploopError(
      'not_utf8',
      `${path} is not UTF-8 text, and replacing it would lose its encoding. ` +
        'Use Edit, or convert or delete it first.',
    )
}

function checkSeen(path: string, found: Found): void {
  const unseen = found.firstUnseen()
  if (!unseen) return
  throw new TaploopError(
    'file_partly_read',
    `Nothing was written: you have not seen all of ${path}, and Write would destroy the rest. ` +
      `Read on with offset ${unseen.line} and column ${unseen.column}, or edit only a part. ` +
      'If what you have not seen is meant to go, set discard_unread.',
  )
}

/** A line that is kept keeps its ending, and a new one gets the file's most common ending. */
function inStyleOf({ old, content }: Record<'old' | 'content', string>): string {
  const bom = old.startsWith('\uFEFF') ? '\uFEFF' : ''
  const body = bom ? content.replace(/^\uFEFF/, '') : content
  if (!old.includes('\n')) return bom + body
  if (!old.includes('\r\n')) return bom + body.split('\r\n').join('\n')
  if (!/(?<!\r)\n/.test(old)) return bom + body.split(/\r?\n/).join('\r\n')

  const lines = old.slice(bom.length).split('\n').slice(0, -1)
  const endings = new Map<string, string[]>()
  let crlfs = 0
  for (const line of lines.reverse()) {
    const isCrlf = line.endsWith('\r')
    const text = isCrlf ? line.slice(0, -1) : line
    const stack = endings.get(text) ?? []
    stack.push(isCrlf ? '\r\n' : '\n')
    endings.set(text, stack)
    if (isCrlf) crlfs++
  }
  const common = crlfs * 2 > lines.length ? '\r\n' : '\n'
  const texts = body.split(/\r?\n/)
  const last = texts.pop()
  return bom + texts.map(text => text + (endings.get(text)?.pop() ?? common)).join('') + last
}
