import { alone, linear } from '../harness/scaling.mjs'
import { linesOf, writeFiles, writeSkill } from '../model/work.mjs'

const cases = [100, 1000]
const steps = 50

export default {
  ...alone,
  about: `A project with skills of 2 KB each. A session opens and loads one of them; then a second does, and takes ${steps} more steps.`,
  caseTitle: 'Skills',
  cases,
  columns: {
    firstMs: 'First session, ms',
    secondMs: 'Second session, ms',
    skillMs: 'Second, CPU ms a skill',
    turnMs: 'A later one-step turn, CPU ms',
    stepMs: 'CPU ms a step',
  },
  targets: [linear('CPU a skill', 'skillMs', cases)],
  scripts: { skill: () => ({ name: 'Skill', input: { skill: 'skill-1' }, expect: linesOf(1) }) },

  prepare({ project, size }) {
    writeFiles(project, steps)
    for (let number = 1; number <= size; number++) writeSkill(project, number)
  },

  async measure({ size, startEngine, timed }) {
    const engine = await startEngine({ permissions: { allow: ['Skill(skill-1)'] } })
    async function begin() {
      const session = await engine.open()
      await session.work(1, 'skill')
      return session
    }
    const first = await timed(begin, 'first')
    const second = await timed(begin, 'second')
    const turn = await timed(() => second.value.work(1), 'turn')
    const long = await timed(() => second.value.work(steps), 'steps')
    const found = (await second.value.call('skill.list')).length
    if (found !== size) throw new Error(`${found} of ${size} skills were found.`)
    await engine.close()
    return {
      firstMs: first.wallMs,
      secondMs: second.wallMs,
      skillMs: second.cpuMs / size,
      turnMs: turn.cpuMs,
      stepMs: long.cpuMs / steps,
    }
  },
}
