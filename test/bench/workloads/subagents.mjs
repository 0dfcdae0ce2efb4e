import assert from 'node:assert/strict'
import { execSync } from 'node:child_process'
import { diskOf, finish, startTaploop, withModel } from '../features/engine.mjs'
import { heapFlags } from '../harness/probes.mjs'
import { alone, linear } from '../harness/scaling.mjs'
import { writeFiles } from '../model/work.mjs'

const cases = [20, 200]

export default {
  ...alone,
  about:
    'One turn in a git repository hands tasks to sub-agents, one after another. Each reads three files, so a task is five requests. The last column is as many requests of the main agent alone.',
  caseTitle: 'Sub-agents',
  cases,
  flags: heapFlags,
  columns: {
    wallMs: 'ms each',
    cpuMs: 'CPU ms each',
    heapKb: 'KB held for each',
    diskKb: 'KB stored for each',
    plainMs: 'Without a sub-agent, ms',
  },
  targets: [linear('Time each', 'wallMs', cases), linear('Disk each', 'diskKb', cases)],
  sample: withModel,

  prepare({ project }) {
    writeFiles(project, 10)
    const identity = '-c user.name=Bench -c user.email=bench@example.com -c commit.gpgSign=false'
    execSync(`git init -q && git add . && git ${identity} commit -qm Start`, { cwd: project })
  },

  async measure({ size, project, own, timed, retained }) {
    const engine = await startTaploop(own)
    const session = await engine.openSession({ cwd: project })
    const results = { Agent: 0, Read: 0 }
    session.on(({ type, call, result }) => {
      if (type === 'tool.ended' && result.status === 'ok') results[call.name]++
    })
    await finish(session, 'Delegate 20 tasks.')
    const [disk, before] = [diskOf(own.home), await retained()]
    const { wallMs, cpuMs } = await timed(() => finish(session, `Delegate ${size} tasks.`))
    const [kb, after] = [diskOf(own.home).kb - disk.kb, await retained()]
    assert.deepEqual(results, { Agent: size + 20, Read: 3 * (size + 20) })
    const other = await engine.openSession({ cwd: project })
    const plain = await timed(() => finish(other, 'Read 49 files.'), 'plain')
    await engine.close()
    return {
      wallMs: wallMs / size,
      cpuMs: cpuMs / size,
      heapKb: (after.total - before.total) / size / 1000,
      diskKb: kb / size,
      plainMs: plain.wallMs / 10,
    }
  },
}
