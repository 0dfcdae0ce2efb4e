import { execFileSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { besidePi, cheaperThanPi } from '../harness/scaling.mjs'
import { times, writeFiles, writeSkill } from '../model/work.mjs'

const [turns, steps] = [200, 2]
const rules = (tool, patterns) => patterns.split(',').map(pattern => `${tool}(${pattern})`)
const permissions = {
  deny: [
    ...rules('Read', './.env,./.env.*,**/*.pem,**/*.key,./secrets/**,~/.ssh/**,~/.aws/**'),
    ...rules('Edit', './dist/**,**/*.lock,./package-lock.json'),
    ...rules('Bash', 'rm -rf *,curl *,sudo *,git push *'),
  ],
  ask: ['Edit(./migrations/**)', 'Bash(npm publish *)'],
  allow: [...rules('Bash', 'npm test *,npm run *,git commit *'), 'Edit(./docs/**)'],
}

export default {
  ...besidePi,
  about: `${turns} turns of ${steps} reads in a git repository with 7 files of instructions, 40 skills, 20 commands and 10 agents. Taploop has 20 permission rules, and looks for changes to those files at each turn.`,
  columns: { cpuMs: 'CPU ms a turn', wallMs: 'ms a turn', peakMb: 'Peak MB' },
  targets: [cheaperThanPi('CPU a turn', 'cpuMs', '', 2)],

  prepare({ project }) {
    function write(path, text) {
      mkdirSync(dirname(join(project, path)), { recursive: true })
      writeFileSync(join(project, path), text)
    }
    writeFiles(project, steps)
    execFileSync('git', ['init', '--quiet'], { cwd: project })
    write(
      'AGENTS.md',
      `See @docs/style.md\n${'A line on the `project` and its tests.\n'.repeat(200)}`,
    )
    write('docs/style.md', 'A line on style.\n'.repeat(150))
    times(5, n => write(`.claude/rules/rule-${n}.md`, `Rule ${n}.`))
    times(40, n => writeSkill(project, n))
    times(20, n => write(`.claude/commands/command-${n}.md`, `Do job ${n}.`))
    times(10, n =>
      write(`.claude/agents/agent-${n}.md`, `---\ndescription: Job ${n}.\n---\nDo it.`),
    )
  },

  async measure({ startEngine, timed, peakMb }) {
    const engine = await startEngine({ permissions })
    const session = await engine.open()
    await session.work(steps)
    const { wallMs, cpuMs } = await timed(async () => {
      for (let turn = 0; turn < turns; turn++) await session.work(steps)
    })
    await engine.close()
    return { cpuMs: cpuMs / turns, wallMs: wallMs / turns, peakMb: peakMb() }
  },
}
