import { sep } from 'node:path'
import { shortPath } from '../../common/wording/index.ts'
import type { Selection } from './protocol.ts'

/** Lines of a document, from 1. */
export interface Selected {
  /** A file's path, or the name of an editor that has no file. */
  readonly path: string
  readonly first: number
  readonly last: number
  /** Only where there is no file. */
  readonly text?: string
}

const maxChars = 100_000

/** A file's lines go as a mention, so that a secret or a denied file meets the gate like any read. */
export function selectionOf(
  { path, first, last, text }: Selected,
  cwd: string,
): Selection | undefined {
  const lines = first === last ? `${first}` : `${first}-${last}`
  if (text !== undefined) {
    const label = `${path}:${lines}`
    const cut = text.length > maxChars ? '\n[The rest is left out.]' : ''
    return {
      label,
      text: `Selected in ${label}:\n${text.slice(0, maxChars)}${cut}`,
      isMention: false,
    }
  }
  const name = shortPath(path, cwd).replaceAll(sep, '/').replace(/^~/, './~')
  // No mention can spell these.
  if (/["`\p{Cc}]/u.test(name)) return undefined
  const spelt = /^[\w./-]+$/.test(name) ? name : `"${name}"`
  return { label: `${name}:${lines}`, text: `@${spelt}:${lines}`, isMention: true }
}
