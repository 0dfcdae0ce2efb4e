import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { alone, linear } from '../harness/scaling.mjs'
import { linesOf, writeFiles } from '../model/work.mjs'

const cases = [2000, 20_000]
const calls = 10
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
  cases,
  columns: {
    firstMs: 'First write, ms',
    afterEditMs: 'First write, 2 s after an edit, ms',
    writeMs: '`cp` and `sed -i`, ms',
    scriptMs: 'A script, ms',
    sandboxCpuMs: 'A script with the plugin sandbox, CPU ms',
  },
  targets: [
    {
      text: 'ms added to a script, at 20,000',
      value: ({ own }) => own('scriptMs', 20_000),
      must: 150,
    },
    linear('First write, CPU a file', 'firstUs', cases),
    linear('A script, CPU a file', 'scriptUs', cases),
  ],
  scripts: {
    write: script(step => `cp file-1.txt copy.txt && sed -i s/File/${step}/ copy.txt`),
    script: script(step => `sh job.sh ${step}`),
    look: script(() => 'ls src'),
    // The sleep only reads, and stands for the time that a model takes to reply.
    edit: step =>
      step === 1
        ? { name: 'Write', input: { file_path: 'new.txt', content: 'new' }, expect: ['new.txt'] }
        : script(() => (step === 2 ? 'sleep 2' : 'rm new.txt'))(step),
  },

  prepare({ project, size }) {
    writeFiles(project, 1)
    writeFileSync(join(project, 'job.sh'), 'echo "$1" >src/0/0/made.txt\n')
    for (let file = 0; file < size; file++) {
      const folder = join(project, `src/${Math.floor(file / 1000)}/${Math.floor(file / 20) % 50}`)
      if (file % 20 === 0) mkdirSync(folder, { recursive: true })
      writeFileSync(join(folder, `${file}.ts`), linesOf(file).join('\n'))
    }
    writeFileSync(join(project, '.gitignore'), 'node_modules/\ndist/\n*.log\n')
    execFileSync('git', ['init', '--quiet'], { cwd: project })
  },

  async measure({ size, startEngine, timed }) {
    async function timesWith(options) {
      const engine = await startEngine({ ...options, permissions: { mode: 'bypass' } })
      const session = await engine.open()
      const label = `${options.sandbox ? 'sandbox' : 'plain'}-${options.checkpoints ?? true}`
      const time = (count, name) =>
        timed(() => session.work(count, name), `${label}-${name}-${count}`)
      await session.work(calls, 'look')
      const first = await time(1, 'write')
      const writes = await time(calls, 'write')
      const scripts = await time(calls, 'script')
      if (options.checkpoints !== false) {
        const found = (await session.call('checkpoint.list')).flatMap(({ files }) => files)
        for (const name of ['copy.txt', 'made.txt'])
          assert(
            found.some(({ path }) => path.endsWith(name)),
            `${name} was not recorded.`,
          )
      }
      for (const path of ['copy.txt', 'src/0/0/made.txt']) rmSync(path)
      const other = await engine.open()
      const afterEdit = options.sandbox
        ? { wallMs: 0 }
        : await timed(() => other.work(3, 'edit'), 'edit')
      await engine.close()
      return {
        afterEditMs: afterEdit.wallMs,
        firstMs: first.wallMs,
        firstCpuMs: first.cpuMs,
        writeMs: writes.wallMs / calls,
        scriptMs: scripts.wallMs / calls,
        scriptCpuMs: scripts.cpuMs / calls,
      }
    }
    async function addedWith(options) {
      const without = await timesWith({ ...options, checkpoints: false })
      const added = await timesWith(options)
      for (const name of Object.keys(added)) added[name] -= without[name]
      return added
    }
    const plain = await addedWith({})
    return {
      ...plain,
      firstUs: (plain.firstCpuMs * 1000) / size,
      scriptUs: (plain.scriptCpuMs * 1000) / size,
      sandboxCpuMs: (await addedWith({ sandbox: {} })).scriptCpuMs,
    }
  },
}
