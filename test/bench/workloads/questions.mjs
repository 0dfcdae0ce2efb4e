import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { readRecordings } from '../harness/recordings.mjs'
import { alone } from '../harness/scaling.mjs'

const ignored = ['node_modules', 'dist', 'build', '_build', 'target', '.venv', '*.log', '*.db']

export default {
  ...alone,
  about:
    'How often the shell commands of recorded sessions ask a person who answers "always" whenever it is offered. No command runs, and no model proposes a prefix.',
  needsRecordings: true,
  caseTitle: 'Recordings',
  cases: sets => sets.map(folder => basename(folder)),
  columns: {
    commands: 'Commands',
    'accept-edits': 'Questions in 100, `accept-edits`',
    sandboxed: 'Questions in 100, `sandboxed`',
  },
  targets: Object.entries({ 'accept-edits': 12, sandboxed: 2 }).map(([mode, must]) => ({
    text: `Most questions in 100, ${mode}`,
    value: ({ own, cases }) => Math.max(...cases.map(set => own(mode, set))),
    must,
  })),

  async sample({ size, recordingSets, run }) {
    const recordings = recordingSets.find(folder => basename(folder) === size)
    const figures = {}
    for (const mode of ['accept-edits', 'sandboxed']) {
      const { commands, asked } = (await run({ recordings, mode })).figures
      for (const line of asked)
        console.error(`${mode} asked: ${JSON.stringify(line).slice(0, 300)}`)
      Object.assign(figures, { commands, [mode]: (100 * asked.length) / commands })
    }
    return figures
  },

  async measure({ recordings, mode, home: parent }) {
    const home = join(parent, mode)
    const figures = { commands: 0, asked: [] }
    // Sessions of one project share its grants.
    const projects = Map.groupBy(readRecordings(recordings), ({ root }) => root)
    for (const [at, sessions] of [...projects.values()].entries())
      await replay(sessions, { mode, home, project: join(home, `project-${at}`) }, figures)
    return figures
  },
}

async function replay(sessions, { mode, home, project }, figures) {
  const { createEngine, definePlugin } = await import('taploop')
  const { defaultPlugins } = await import('taploop/plugins')
  const { call, resultsOf, scriptedModel } = await import('taploop/testing')
  mkdirSync(project, { recursive: true })
  writeFileSync(join(project, '.gitignore'), ignored.join('\n'))
  const git = (...args) => execFileSync('git', args, { cwd: project })
  git('init', '--quiet')
  const author = ['-c', 'user.name=A', '-c', 'user.email=a@example.com']
  for (let count = 0; count < 10; count++) git(...author, 'commit', '--allow-empty', '-m', 'A')

  const model = scriptedModel(() => 'Done.')
  const answer = { status: 'ok', content: [{ type: 'text', text: 'Replayed.' }] }
  const runNothing = definePlugin({
    name: 'run-nothing',
    apply: ({ hooks }) => hooks.tool.tap({ name: 'answer', stage: 'enter' }, () => () => answer),
  })
  const defaults = defaultPlugins({ permissions: { mode } })
  const engine = await createEngine({ plugins: [...defaults, model, runNothing] })

  for (const { root, steps } of sessions) {
    const session = await engine.openSession({ cwd: project, interactive: true })
    session.on(({ type, id, decisions, call }) => {
      if (type !== 'approval.requested') return
      figures.asked.push(call.input.command.replaceAll(project, '.'))
      const decision = decisions.includes('always') ? 'always' : 'once'
      return session.call('approval.respond', { id, decision })
    })
    const userHome = /^\/(home|Users)\/[^/]+/.exec(root)?.[0] ?? root
    const moved = text =>
      text
        .split(root)
        .map(piece => piece.replaceAll(userHome, home))
        .join(project)

    for (const step of steps) {
      if (step.file) {
        make(resolve(project, moved(step.file)), 'file', home)
        continue
      }
      // Nothing runs, so an earlier `cd` has not moved the shell.
      const start = step.cwd === root ? '' : `cd ${JSON.stringify(step.cwd)}\n`
      const command = moved(start + step.command)
      await makeWhatItNeeds(command, project, home)
      model.add(call('Bash', { command }))
      await session.send('Go on.')
      assert.deepEqual(resultsOf(session).at(-1).content, answer.content)
      figures.commands++
    }
    await session.close()
  }
  await engine.close()
}

/** A recording has no files, and the gate goes by the folders that a line enters and the files that it removes or compares. */
async function makeWhatItNeeds(command, project, home) {
  const { parseLine } = await import('taploop/kit/permissions')
  let folder = project
  for (const { words } of (await parseLine(command)).commands) {
    const [program, ...args] = words.map(({ value = '-', home: inHome }) =>
      inHome ? home + value.slice(1) : value,
    )
    const paths = args.filter(arg => !arg.startsWith('-')).map(arg => resolve(folder, arg))
    if (program === 'rm') for (const path of paths) make(path, 'file', home)
    if (program === 'git' && args[0] === 'diff')
      for (const path of paths.filter(path => /\.[a-z]\w*$/.test(path) && !path.includes('..')))
        make(path, 'file', home)
    if (program !== 'cd' || !paths[0]) continue
    folder = paths[0]
    make(folder, 'folder', home)
  }
}

function make(path, type, home) {
  if (!path.startsWith(`${home}/`) || path.includes('/.git/')) return
  try {
    mkdirSync(type === 'file' ? dirname(path) : path, { recursive: true })
    if (type === 'file') writeFileSync(path, 'recorded\n', { flag: 'wx' })
  } catch (error) {
    if (!['EEXIST', 'ENOTDIR'].includes(error.code)) throw error
  }
}
