import { mkdirSync, readFileSync, rmSync } from 'node:fs'
import { dirname } from 'node:path'
import { replaceFileSync } from 'taploop/kit/workspace'

const version = 1

/** Stores unsent input, by session. It is a file, since VS Code's own storage closes first. */
export function keepDrafts(path: string, drafts: ReadonlyMap<string, string>): void {
  const kept = [...drafts].filter(([, text]) => text !== '')
  if (kept.length === 0) return
  mkdirSync(dirname(path), { recursive: true })
  replaceFileSync(path, JSON.stringify({ version, drafts: kept }), 0o600)
}

/** Reads and removes what was stored, so that a crash brings back nothing that has been sent. */
export function takeDrafts(path: string): [id: string, text: string][] {
  try {
    const stored = JSON.parse(readFileSync(path, 'utf8'))
    if (stored.version !== version) return []
    rmSync(path)
    return [...stored.drafts]
  } catch {
    return []
  }
}
