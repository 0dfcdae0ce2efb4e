import { abortable } from 'taploop'
import type { Launch, WorkspaceService } from 'taploop/kit'
import { withoutProjectCode } from './project-code.ts'

const maxBytes = 64 * 1024 * 1024
const maxMs = 15_000

/** Runs a program that only lists things. Throws if it fails, takes too long or says too much. */
export async function probe(
  workspace: WorkspaceService,
  launch: Launch,
  signal: AbortSignal,
  succeeded = (code: number | null, _output: string): boolean => code === 0,
): Promise<string> {
  const env = await withoutProjectCode(launch.env ?? workspace.env, workspace)
  const child = await workspace.spawn({ ...launch, env, leavesNothing: true })
  const timer = setTimeout(() => child.stop().catch(() => {}), maxMs)
  try {
    const ended = Promise.all([child.exited, textOf(child.stdout), textOf(child.stderr)])
    const [{ code }, output] = await abortable(ended, signal)
    if (!succeeded(code, output)) throw new Error(`${launch.program} could not list the files.`)
    return output
  } catch (error) {
    await child.stop()
    throw error
  } finally {
    clearTimeout(timer)
  }
}

async function textOf(stream: AsyncIterable<Uint8Array>): Promise<string> {
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of stream) {
    size += chunk.length
    if (size > maxBytes) throw new RangeError('The listing is too long.')
    chunks.push(chunk)
  }
  return Buffer.concat(chunks).toString()
}
