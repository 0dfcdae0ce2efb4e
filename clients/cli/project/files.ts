import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join, resolve, sep } from 'node:path'
import { messageOf, TaploopError } from 'taploop'
import { taploopFolder, taploopVersion } from 'taploop/marketplace'

/** Contents by path, with `/` between folders. */
export type Files<Content = string | Uint8Array> = Map<string, Content>

/** The text of every file in a folder and below it. */
export function filesIn(folder: string): Files<string> {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' })
  return new Map(
    paths
      .filter(path => statSync(join(folder, path)).isFile())
      .map(path => [path.replaceAll(sep, '/'), readFileSync(join(folder, path), 'utf8')]),
  )
}

/** A template's files, with its `{{words}}` filled in. */
export function templateFiles(kind: string, given: Record<string, string> = {}): Files<string> {
  const words: Record<string, string> = { ...given, version: taploopVersion }
  return new Map(
    [...filesIn(join(taploopFolder, 'templates', kind))].map(([path, text]) => [
      // npm leaves .gitignore and .npmrc out of a package, so templates spell the dot as "_".
      path.replace(/^_/, '.'),
      text.replace(/\{\{(\w+)\}\}/g, (whole, word) => words[word] ?? whole),
    ]),
  )
}

/** What every project with code has: the tools' settings, and a copy of this Taploop. */
export async function codeFiles(): Promise<Files> {
  const files: Files = templateFiles('common')
  return files.set(`vendor/taploop-${taploopVersion}.tgz`, await packTaploop())
}

/** What `npm pack` would make of the running Taploop, less the scripts, which need its sources. */
async function packTaploop(): Promise<Uint8Array> {
  const [{ default: packlist }, tar] = await Promise.all([import('npm-packlist'), import('tar')])
  const manifest = JSON.parse(readFileSync(join(taploopFolder, 'package.json'), 'utf8'))
  // It bundles no dependency, so the tree of those need not be read.
  const tree = { path: taploopFolder, package: manifest, isProjectRoot: true } as never
  const options = { cwd: taploopFolder, prefix: 'package', mtime: new Date(1e12) }
  const pack = new tar.Pack({ ...options, gzip: true, portable: true, strict: true })
  for (const path of (await packlist(tree)).sort()) if (path !== 'package.json') pack.add(path)

  const text = Buffer.from(JSON.stringify({ ...manifest, scripts: undefined }, null, 2))
  const header = { path: 'package.json', type: 'File', mode: 0o644, size: text.length } as const
  const entry = new tar.ReadEntry(new tar.Header(header))
  entry.end(text)
  return pack.end(entry).concat()
}

/** Throws unless there is nothing at this path, or an empty folder. */
export function checkVacant(folder: string): void {
  const found = lstatSync(folder, { throwIfNoEntry: false })
  if (!found || (found.isDirectory() && readdirSync(folder).length === 0)) return
  throw new TaploopError(
    'folder_not_empty',
    `${folder} is there already, and is not an empty folder. Choose another name, or move it away.`,
  )
}

/** Writes the files aside first, so that a write that fails leaves no half of a project. */
export function createFolder(folder: string, files: Files): void {
  let staging: string | undefined
  try {
    // An empty folder is filled and not replaced, since it may be a shell's working folder.
    const exists = existsSync(folder)
    mkdirSync(dirname(folder), { recursive: true })
    staging = mkdtempSync(join(exists ? folder : dirname(folder), '.taploop-new-'))
    const project = join(staging, 'project')
    for (const [path, content] of files) {
      mkdirSync(dirname(join(project, path)), { recursive: true })
      writeFileSync(join(project, path), content)
    }
    if (!exists) renameSync(project, folder)
    else if (readdirSync(folder).length > 1) throw new Error('it is no longer empty')
    else
      for (const name of readdirSync(project)) renameSync(join(project, name), join(folder, name))
  } catch (cause) {
    throw new TaploopError('write_failed', `Cannot make ${folder}: ${messageOf(cause)}`, { cause })
  } finally {
    if (staging) rmSync(staging, { recursive: true, force: true })
  }
}

/** Says what to type, beginning with the way into the new folder. */
export function printNextSteps(folder: string, steps: readonly string[]): void {
  const word = /^[\w./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`
  const lines = [`cd ${word}`, ...steps].map(line => `  ${line}`).join('\n')
  console.log(`Made ${resolve(folder)}. Its README says what is where. Next:\n\n${lines}`)
}
