import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { msOf, taploop } from '../features/command.mjs'
import { diskOf } from '../features/engine.mjs'
import { alone, linear } from '../harness/scaling.mjs'
import { linesOf } from '../model/work.mjs'

const cases = [200, 2000]
const filesPerSkill = 10

export default {
  ...alone,
  about: `The command installs a package of skills, each with ${filesPerSkill} files of 2 KB: from a folder, again when nothing has changed, and after its removal from an archive.`,
  caseTitle: 'Files',
  cases,
  columns: {
    folderMs: 'From a folder, ms',
    againMs: 'Again, ms',
    removeMs: 'Removing, ms',
    archiveMs: 'From an archive, ms',
    diskRatio: 'Stored ÷ its own size',
  },
  targets: [linear('Time a file', 'fileMs', cases), linear('Disk', 'diskRatio', cases)],

  prepare({ project, size }) {
    for (let file = 0; file < size; file++) {
      const name = `skill-${Math.floor(file / filesPerSkill)}`
      const folder = join(project, 'kit/skills', name)
      const head = `---\nname: ${name}\ndescription: Use it for job ${file}.\n---\n`
      mkdirSync(folder, { recursive: true })
      const path = join(folder, file % filesPerSkill ? `notes-${file}.md` : 'SKILL.md')
      writeFileSync(path, head + linesOf(file).join('\n'))
    }
    execFileSync('tar', ['czf', 'kit.tgz', 'kit'], { cwd: project })
  },

  async sample(job) {
    const { size, home, project, profile } = job
    const last = `kit/skills/skill-${size / filesPerSkill - 1}/notes-${size - 1}.md`
    async function install(source, name) {
      const named = { ...job, profile: profile && `${profile}-${name}` }
      const ms = await msOf(() => taploop(named, ['install', source, '--yes']))
      assert.deepEqual(readFileSync(join(home, 'plugins', last)), readFileSync(join(project, last)))
      return ms
    }
    await taploop(job, ['list'])
    const [folderMs, againMs] = [await install('./kit', 'folder'), await install('./kit', 'again')]
    const removeMs = await msOf(() => taploop(job, ['remove', 'kit']))
    const archiveMs = await install('./kit.tgz', 'archive')
    const diskRatio = diskOf(join(home, 'packages')).kb / diskOf(join(project, 'kit')).kb
    return {
      folderMs,
      againMs,
      removeMs,
      archiveMs,
      diskRatio,
      fileMs: (folderMs + archiveMs) / size,
    }
  },
}
