import { yieldThread } from 'taploop/kit'
import { sharedEnds } from 'taploop/kit/tools'
import { smallBytes } from 'taploop/kit/workspace'

// A delta is a line of JSON and then new bytes. The line lists the parts of the result in order:
// `[start, size]` comes from the base, and a number takes so many of the new bytes.

type Part = readonly [start: number, size: number] | number

/** How many bytes are looked for to find a place in the base again. */
const anchorBytes = 32
/** Where in a range they are taken from. A try fails if it falls on a change. */
const anchorShares = [0.5, 0.43, 0.59, 0.31, 0.73]
/** A changed range that is shorter than this is not divided. */
const minDivided = 1024
/** Each level searches the base a few times at most. */
const maxDepth = 12
const maxPieces = 1000

/** What makes `next` of `base`. */
export async function deltaOf(base: Buffer, next: Buffer): Promise<Buffer> {
  const parts: Part[] = []
  const added: Buffer[] = []

  /** `old` lies at `start` in the base. */
  async function compare(old: Buffer, start: number, bytes: Buffer, depth: number): Promise<void> {
    await yieldThread()
    const { prefix, suffix } = sharedEnds(old, bytes)
    const gone = old.subarray(prefix, old.length - suffix)
    const come = bytes.subarray(prefix, bytes.length - suffix)
    if (prefix > 0) parts.push([start, prefix])
    const shared = come.length >= minDivided && depth < maxDepth && (await sharedPlace(gone, come))
    if (shared) {
      const { at, middle } = shared
      await compare(gone.subarray(0, at), start + prefix, come.subarray(0, middle), depth + 1)
      await compare(gone.subarray(at), start + prefix + at, come.subarray(middle), depth + 1)
    } else if (come.length > 0) {
      parts.push(come.length)
      added.push(come)
    }
    if (suffix > 0) parts.push([start + old.length - suffix, suffix])
  }

  await compare(base, 0, next, 0)
  return Buffer.concat([Buffer.from(`${JSON.stringify(parts)}\n`), ...added])
}

/** A place near the `middle` of `bytes` whose contents `old` has too, and where that is `at`. */
async function sharedPlace(
  old: Buffer,
  bytes: Buffer,
): Promise<{ at: number; middle: number } | undefined> {
  for (const share of anchorShares) {
    await yieldThread()
    const middle = Math.floor(bytes.length * share)
    const anchor = bytes.subarray(middle, middle + anchorBytes)
    // Files repeat themselves, and the nearest match is the likeliest.
    const near = Math.floor(old.length * share)
    const [after, before] = [old.indexOf(anchor, near), old.lastIndexOf(anchor, near)]
    const at = after < 0 || (before >= 0 && near - before < after - near) ? before : after
    if (at >= 0) return { at, middle }
  }
  return undefined
}

/** What a delta makes of its base. Both are in pieces, so that a chain does not copy a file each time. */
export function applyDelta(base: readonly Buffer[], delta: Buffer): Buffer[] {
  let used = delta.indexOf(10) + 1
  const parts: Part[] = JSON.parse(delta.toString('latin1', 0, used))
  const pieces: Buffer[] = []
  // Parts come in the order of the base, whose piece at `index` starts at `offset`.
  let [index, offset] = [0, 0]
  for (const part of parts) {
    if (typeof part === 'number') {
      pieces.push(delta.subarray(used, used + part))
      used += part
      continue
    }
    const [start, end] = [part[0], part[0] + part[1]]
    for (let piece = base[index]; piece && offset < end; piece = base[++index]) {
      if (offset + piece.length > start)
        pieces.push(piece.subarray(Math.max(0, start - offset), end - offset))
      if (offset + piece.length > end) break
      offset += piece.length
    }
  }
  // A piece keeps all of its delta in memory.
  return pieces.length > maxPieces || delta.length > smallBytes ? [Buffer.concat(pieces)] : pieces
}
