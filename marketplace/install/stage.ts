import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { type JsonObject, TaploopError } from 'taploop'
import { refuseCredentials } from '../fetch/credentials.ts'
import { fetchRelease } from '../fetch/release.ts'
import { describeSource } from '../fetch/source.ts'
import { type Contents, inspect } from '../inspect.ts'
import type { Locked } from '../installed/lock-file.ts'
import { hashOf } from '../installed/tree.ts'
import { readJson } from '../json.ts'
import { checkName } from '../names.ts'
import type { Job, Source } from '../types.ts'
import { type Choice, checkSupported } from './choose.ts'

/** A package whose files are fetched and read. None of its code has run. */
export interface Staged {
  readonly name: string
  readonly folder: string
  readonly contents: Contents
  readonly locked: Omit<Locked, 'enabled' | 'dependencies'>
}

/** The only files that a catalogue may define. */
const definable = ['.claude-plugin/plugin.json', '.mcp.json']

/** Fetches a release into the job's scratch folder. */
export async function stage(choice: Choice, job: Job): Promise<Staged> {
  const { wanted, release } = choice
  if ('url' in release.source) refuseCredentials(release.source.url)
  const base = await mkdtemp(join(job.scratch, 'stage-'))
  // A bundle without a name of its own is called after its folder.
  const fetched = join(base, 'fetched', stemOf(choice.name, release.source))
  await mkdir(dirname(fetched))
  const source = await fetchRelease(release, fetched, job)
  await rm(join(fetched, 'node_modules'), { recursive: true, force: true })
  for (const [path, given] of Object.entries(release.files ?? {}))
    await define(fetched, path, given)

  const contents = await inspect(fetched)
  const name = choice.name ?? contents.name ?? basename(fetched)
  const version = release.version ?? contents.version
  checkName(name)
  checkSupported(`${name} ${version ?? ''}`.trim(), contents.taploop)
  if (contents.code && !contents.hasEntry)
    throw new TaploopError(
      'invalid_package',
      `${describeSource(source)} holds no plugin, skill, command, agent, hook or MCP server.`,
    )
  const folder = join(base, 'named', name)
  await mkdir(dirname(folder), { recursive: true })
  await rename(fetched, folder)
  const { kind, description } = contents
  const about = { kind, description: description || (choice.description ?? '') }
  const pinned = { hash: await hashOf(folder), wanted, release: { ...release, version, source } }
  return { name, folder, contents, locked: { ...about, ...pinned } }
}

/** What the package says of itself counts for more than what its catalogue says. */
async function define(folder: string, path: string, given: JsonObject): Promise<void> {
  if (!definable.includes(path))
    throw new TaploopError(
      'invalid_package',
      `A catalogue may define only ${definable.join(' and ')}.`,
    )
  const file = join(folder, path)
  const merged = { ...given, ...(await readJson(file)) }
  await mkdir(dirname(file), { recursive: true })
  await writeFile(file, `${JSON.stringify(merged, null, 2)}\n`)
}

function stemOf(name: string | undefined, source: Source): string {
  const { path, url, package: onNpm }: Record<string, string | undefined> = source
  const last = basename(name ?? path ?? onNpm ?? url?.replace(/[?#].*/, '') ?? '')
  const stem = last.replace(/\.(git|tgz|tar\.gz|zip)$/, '').replace(/[^\w.-]+/g, '-')
  return stem.replace(/^[^A-Za-z0-9]+/, '').slice(0, 100) || 'package'
}
