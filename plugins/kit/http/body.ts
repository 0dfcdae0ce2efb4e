import type { IncomingMessage } from 'node:http'
import { pipeline, type Readable } from 'node:stream'

const decoders = new Map<unknown, 'createUnzip' | 'createBrotliDecompress'>([
  ['gzip', 'createUnzip'],
  ['deflate', 'createUnzip'],
  ['br', 'createBrotliDecompress'],
])

/** The body of an answer, without its `content-encoding`. */
export function decompressed(answer: IncomingMessage): Readable {
  const decoder = decoders.get(answer.headers['content-encoding'])
  if (!decoder) return answer
  return pipeline(answer, process.getBuiltinModule('node:zlib')[decoder](), () => {})
}

/** A request's bytes, or nothing if they are over `limit`. The request stays open for an answer. */
export async function readUpTo(request: Readable, limit: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = []
  let size = 0
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length
    if (size > limit) return undefined
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}
