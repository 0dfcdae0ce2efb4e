import { hash } from 'node:crypto'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import type { WorkspaceService } from 'taploop/kit'
import {
  anchorsOf,
  hooksOf,
  hostSource,
  maxBytes,
  parseMarkdown,
  projectSettingsFiles,
  walk,
} from 'taploop/kit/ecosystem'
import { liesIn, localFiles, rootOf } from 'taploop/kit/workspace'
import { variablesIn } from './environment.ts'

type Files = Omit<WorkspaceService, 'spawn'>

/** What, besides settings, would run or start something in a trusted folder. */
const code = ['.mcp.json', '.lsp.json', '.taploop/plugins', '.taploop/hooks', '.claude/hooks']
/** Where Markdown files lie, whose front matter may hold hooks. */
const markdown = [
  '.agents/skills',
  ...['.taploop', '.claude'].flatMap(each => [
    `${each}/skills`,
    `${each}/commands`,
    `${each}/agents`,
  ]),
]
const maxFiles = 5000
const maxDepth = 20

/** What trusting a folder would put into effect. */
export interface ExecutableConfiguration {
  /** The real path of the folder. */
  readonly folder: string
  /** A SHA-256 for each such file, by its path. Empty if trust would change nothing. */
  readonly files: Readonly<Record<string, string>>
  /** The allow rules among it. */
  readonly allow: readonly string[]
  /** The variables that it gives to commands, hooks and MCP servers. */
  readonly env: Readonly<Record<string, string>>
}

/** Looks at a folder of this machine, for a client that remembers what its user has trusted. */
export async function executableConfiguration(
  cwd: string,
  home?: string,
): Promise<ExecutableConfiguration> {
  const disk = localFiles(await rootOf(cwd), {})
  const files: Record<string, string> = {}
  const allow: string[] = []
  const env: Record<string, string> = {}
  for (const { path, values } of await projectSettingsFiles(disk, home)) {
    const { permissions, ...rest } = values
    const allowed = [(permissions as { allow?: string[] } | null)?.allow ?? []].flat()
    allow.push(...allowed.map(String))
    Object.assign(env, variablesIn(values))
    // Deny and ask rules hold anyway, so a change to them is no reason to ask again.
    if (allowed.length > 0 || Object.keys(rest).length > 0)
      files[path] = hash('sha256', JSON.stringify([allowed, rest]))
  }
  const anchors = await anchorsOf(disk, home)
  for (const anchor of anchors) {
    for (const name of markdown)
      Object.assign(files, await frontMatterHooks(join(anchor, name), anchors[0] ?? anchor))
    const found: string[] = []
    for (const name of code) await collect(disk, join(anchor, name), found, 0)
    for (const path of found) files[path] = hash('sha256', await disk.read(path, 50 * maxBytes))
  }
  return { folder: disk.root, files, allow, env }
}

/** A hash of the `hooks` of each file in a folder that has some, so that its text may change freely. */
async function frontMatterHooks(folder: string, top: string): Promise<Record<string, string>> {
  async function realPath(path: string): Promise<string> {
    const real = await hostSource.realPath(path)
    if (!liesIn(top, real)) throw new Error('it leads outside the project')
    return real
  }
  const hashes: Record<string, string> = {}
  const { files } = await walk(folder, { ...hostSource, realPath })
  for (const path of files.filter(each => /\.md$/i.test(each))) {
    try {
      const { bytes } = await hostSource.read(await realPath(path))
      // Most files have none, and need not be parsed.
      if (!/^["']?h[-_]*o[-_]*o[-_]*k/im.test(Buffer.from(bytes).toString())) continue
      const hooks = hooksOf(await parseMarkdown(bytes))
      if (hooks !== undefined) hashes[path] = hash('sha256', JSON.stringify(hooks))
    } catch {
      // A file that cannot be read runs nothing.
    }
  }
  return hashes
}

async function collect(disk: Files, path: string, found: string[], depth: number): Promise<void> {
  const info = await disk.stat(path)
  if (info?.type === 'file') found.push(path)
  if (found.length > maxFiles || depth > maxDepth)
    throw new TaploopError(
      'configuration_too_large',
      `Hooks and plugins may have ${maxFiles} files, ${maxDepth} folders deep, and ${path} is past that.`,
    )
  if (info?.type !== 'folder') return
  for (const name of await disk.list(path)) await collect(disk, join(path, name), found, depth + 1)
}
