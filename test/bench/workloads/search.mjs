import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { alone, linear } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

const cases = [10_000, 100_000]
const calls = 2
const script = (name, pattern, found) => () => ({ name, input: { pattern }, expect: [found] })

const scripts = {
  globOne: script('Glob', '**/needle.md', 'zz/needle.md'),
  globAll: script('Glob', '**/*.ts', 'src/0/0/0.ts'),
  grepOne: script('Grep', 'the needle', 'zz/needle.md'),
  grepAll: script('Grep', 'export', 'src/0/0/0.ts'),
}

/** A workspace that has only files, and so no ripgrep. */
async function withoutRipgrep(root) {
  const { workspacePlugin } = await import('taploop/plugins')
  const typeOf = found => (found.isDirectory() ? 'folder' : 'file')
  const refuse = () => Promise.reject(new Error('A search changes nothing.'))
  const backend = {
    root,
    stat(path) {
      const found = statSync(path, { throwIfNoEntry: false })
      return found && { type: typeOf(found), size: found.size, modified: found.mtimeMs }
    },
    list: path =>
      readdirSync(path, { withFileTypes: true }).map(each => ({
        name: each.name,
        type: typeOf(each),
      })),
    read: path => readFileSync(path),
    write: refuse,
    remove: refuse,
  }
  return workspacePlugin({ name: 'files-only', replaces: 'workspace', open: () => backend })
}

export default {
  ...alone,
  about:
    'Wall time of a step that searches a tree of small files in the file cache, for its last file or for all of them.',
  caseTitle: 'Files',
  cases,
  columns: {
    globOne: 'Glob for one, ms',
    globAll: 'Glob for all, ms',
    grepOne: 'Grep for one, ms',
    grepAll: 'Grep for all, ms',
    plainGlob: 'Without ripgrep: Glob for one, ms',
    plainGrep: 'Grep for one, ms',
  },
  targets: [
    linear('Time a file', 'fileUs', cases),
    linear('Time a file without ripgrep', 'plainUs', cases),
  ],
  scripts,

  prepare({ project, size }) {
    writeFiles(project, 1)
    for (let file = 0; file < size; file++) {
      const folder = join(project, `src/${Math.floor(file / 1000)}/${Math.floor(file / 25) % 40}`)
      if (file % 25 === 0) mkdirSync(folder, { recursive: true })
      writeFileSync(join(folder, `${file}.ts`), `export const value = ${file}\n`.repeat(10))
    }
    mkdirSync(join(project, 'zz'))
    writeFileSync(join(project, 'zz/needle.md'), 'Here is the needle.\n')
  },

  async measure({ size, project, startEngine, timed }) {
    const engine = await startEngine()
    const figures = { fileUs: 0 }
    for (const name of Object.keys(scripts)) {
      const session = await engine.open()
      await session.work(1, name)
      figures[name] = (await timed(() => session.work(calls, name), name)).wallMs / calls
      figures.fileUs += (figures[name] * 1000) / size
    }
    await engine.close()

    const plain = await startEngine({ plugins: [await withoutRipgrep(project)] })
    const session = await plain.open()
    await session.work(1, 'grepAll')
    const msOf = async name => (await timed(() => session.work(1, name), `plain-${name}`)).wallMs
    const [plainGlob, plainGrep] = [await msOf('globOne'), await msOf('grepOne')]
    await plain.close()
    return { ...figures, plainGlob, plainGrep, plainUs: ((plainGlob + plainGrep) * 1000) / size }
  },
}
