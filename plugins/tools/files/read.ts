import { isUtf8 } from 'node:buffer'
import {
  type Agent,
  errorInfo,
  type Output,
  TaploopError,
  type ToolInputs,
  textOutput,
} from 'taploop'
import { fitImage, type Tool } from 'taploop/kit'
import {
  bufferOf,
  filePath,
  fileServices,
  isBinary,
  isUtf16,
  maxFileBytes,
  missing,
  type ReadHash,
  recordRead,
  resolvePath,
  statFile,
  withSimilarNames,
} from 'taploop/kit/tools'
import { stamp } from './changed.ts'
import { type Chunks, numberedLines } from './lines.ts'
import { isPdf, showPdf } from './pdf.ts'
import { fileViews } from './views.ts'

/** Of a PDF or an image, which is held in memory whole. */
const maxBinaryBytes = 50_000_000

const inputSchema = {
  type: 'object',
  properties: {
    file_path: filePath,
    offset: { type: 'integer', minimum: 0, description: 'First line, from 1' },
    limit: { type: 'integer', minimum: 1, description: 'Number of lines; default 2000' },
    column: {
      type: 'integer',
      minimum: 0,
      maximum: maxFileBytes,
      description: 'Only to see past a cut in a long line',
    },
    pages: { type: 'string', description: 'Only for a PDF, such as 3 or 3-7' },
  },
  required: ['file_path'],
  additionalProperties: false,
}

/** The tool `Read`. */
export const readTool: Tool<ToolInputs['Read']> = {
  name: 'Read',
  description:
    'Shows a text file, each line after its number and a tab, the text of a PDF, or an image.',
  inputSchema,
  readOnly: true,
  prepare: async (input, agent) => ({
    ...input,
    file_path: await resolvePath(input.file_path, agent),
  }),
  operations: ({ file_path: path }) => [{ kind: 'read', path }],
  async run({ file_path: path, offset, limit = 2000, column, pages }, context) {
    const { agent, signal } = context
    const { workspace } = fileServices.of(agent)
    const info = await statFile(workspace, path)
    if (!info) throw await withSimilarNames(missing(path), [path], context)
    const range = { first: offset || 1, limit }
    const view = fileViews.of(agent).find(path)
    const lines = { ...range, column: column || undefined }
    const linesOf = (chunks: Chunks) => numberedLines(chunks, lines, signal)
    async function plainText(chunks: Chunks, why: string, seen?: ReadHash): Promise<Output> {
      const { text, notUtf8 } = await linesOf(chunks)
      const lead = view ? `[${why}, so it is shown as plain text.]\n` : ''
      const trail = pages ? '\n[This is no PDF, so pages does not apply.]' : ''
      return { ...textOutput('ok', lead + text + trail), details: { seen, notUtf8 } }
    }
    /** The lines are what it takes to repair the file, as after a merge conflict. */
    async function withLines(error: unknown, code: string, bytes: Buffer): Promise<Output> {
      if (!(error instanceof TaploopError && error.code === code)) throw error
      return textOutput('error', `${error.message}\nIts text:\n${(await linesOf([bytes])).text}`)
    }
    async function otherThanText(bytes: Buffer): Promise<Output> {
      if (!isPdf(path, bytes)) return showBinary(path, bytes, agent)
      try {
        return textOutput('ok', await showPdf(path, bytes, { ...lines, pages }, context))
      } catch (error) {
        if (isBinary(bytes) || !isUtf8(bytes)) throw error
        return withLines(error, 'pdf_unreadable', bytes)
      }
    }
    // A plugin's view of PDFs goes first, for those that it can be given.
    const isText = (start: Buffer): boolean => !isBinary(start) && (!!view || !isPdf(path, start))

    if (info.size > maxFileBytes) {
      if (isText(await firstChunk(workspace.stream(path))))
        return plainText(workspace.stream(path), `Over ${maxFileBytes} bytes`)
      if (info.size <= maxBinaryBytes)
        return otherThanText(bufferOf(await workspace.read(path, maxBinaryBytes)))
      throw new TaploopError(
        'binary_file',
        `${path} is binary, and at ${info.size} bytes too large to show. The limit for a PDF or ` +
          `an image is ${maxBinaryBytes / 1e6} MB. Read a smaller copy, or what pdftotext makes of it.`,
      )
    }

    const realPath = await workspace.realPath(path)
    const asked = Date.now()
    const bytes = bufferOf(await workspace.read(path, maxFileBytes))
    const details = { seen: recordRead(agent, realPath, bytes) }
    stamp(details.seen, info, asked, workspace)
    if (!isText(bytes)) return { ...(await otherThanText(bytes)), details }
    if (!view || column) return plainText([bytes], 'You gave a column', details.seen)
    try {
      return { status: 'ok', content: await view.show({ path, bytes, ...range }, agent), details }
    } catch (error) {
      return { ...(await withLines(error, 'invalid_format', bytes)), details }
    }
  },
}

async function firstChunk(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  for await (const chunk of chunks) return Buffer.from(chunk)
  return Buffer.alloc(0)
}

async function showBinary(path: string, bytes: Buffer, agent: Agent): Promise<Output> {
  if (isUtf16(bytes))
    return textOutput('error', `${path} is UTF-16. Read a copy made by: iconv -f UTF-16 -t UTF-8`)
  try {
    const { image, note } = await fitImage(bytes, agent)
    return { status: 'ok', content: note ? [image, { type: 'text', text: note }] : [image] }
  } catch (error) {
    const { code, message } = errorInfo(error)
    const what = code === 'image_unsupported' ? 'is binary: it has NUL bytes' : 'cannot be shown'
    return textOutput('error', `${path} ${what}. ${message}`)
  }
}
