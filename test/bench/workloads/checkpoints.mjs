import { execFileSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { alone } from '../harness/scaling.mjs'
import { linesOf, writeFiles } from '../model/work.mjs'

const calls = 20
const script = commandOf => step => ({
  name: 'Bash',
  input: { command: `${commandOf(step)} && echo done ${step}` },
  expect: [`done ${step}`],
})

export default {
  ...alone,
  about:
    'The time that checkpoints add to a command, in a repository of 2 KB files that are in the file cache. The first command that may write also copies them, unless an edit came a while before.',
  caseTitle: 'Files',
  cases: [1000, 20_000],
  columns: {
    firstMs: 'First write, ms',
    firstCpuMs: 'Its CPU, ms',
    afterEditMs: 'First write, 3 s after an edit, ms',
    writeMs: 'Later writes, ms',
    writeCpuMs: 'Their CPU, ms',
    readMs: 'Reads, ms',
    sandboxCpuMs: 'Later writes with the plugin sandbox, CPU ms',
  },
  targets: [
    {
      text: 'ms added to a write, at 20,000',
      value: ({ own }) => own('writeMs', 20_000),
      must: 150,
    },
  ],
  scripts: {
    write: script(step => `cp file-1.txt copy.txt && sed -i s/File/${step}/ copy.txt`),
    look: script(() => 'ls src'),
    // The sleep only reads, and stands for the time that a model takes to reply.
    edit: step =>
      step === 1
        ? { name: 'Write', input: { file_path: 'new.txt', content: 'new' }, expect: ['new.txt'] }
        : script(() => (step === 2 ? 'sleep 3' : 'rm new.txt'))(step),
  },

  prepare({ project, size }) {
    writeFiles(project, 1)
    for (let file = 0; file < size; file++) {
      const folder = join(project, `src/${Math.floor(file / 1000)}/${Math.floor(file / 20) % 50}`)
      if (file % 20 === 0) mkdirSync(folder, { recursive: true })
      writeFileSync(join(folder, `${file}.ts`), linesOf(file).join('\n'))
    }
    writeFileSync(join(project, '.gitignore'), 'node_modules/\ndist/\n*.log\n')
    execFileSync('git', ['init', '--quiet'], { cwd: project })
  },

  async measure({ startEngine, timed }) {
    async function timesWith(options) {
      const engine = await startEngine({ ...options, permissions: { mode: 'bypass' } })
      const session = await engine.open()
      const time = (count, name) => timed(() => session.work(count, name), name)
      await session.work(calls, 'look')
      const reads = await time(calls, 'look')
      const first = await time(1, 'write')
      const writes = await time(calls, 'write')
      const other = await engine.open()
      const afterEdit = await timed(() => other.work(3, 'edit'), 'edit')
      await engine.close()
      return {
        afterEditMs: afterEdit.wallMs,
        firstMs: first.wallMs,
        firstCpuMs: first.cpuMs,
        writeMs: writes.wallMs / calls,
        writeCpuMs: writes.cpuMs / calls,
        readMs: reads.wallMs / calls,
      }
    }
    async function addedWith(options) {
      const without = await timesWith({ ...options, checkpoints: false })
      const added = await timesWith(options)
      for (const name of Object.keys(added)) added[name] -= without[name]
      return added
    }
    const plain = await addedWith({})
    return { ...plain, sandboxCpuMs: (await addedWith({ sandbox: {} })).writeCpuMs }
  },
}
