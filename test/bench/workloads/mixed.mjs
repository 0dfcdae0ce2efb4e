// The proportions are those of the two recorded sessions that docs/operations/performance.md names:
// 398 commands, 271 edits, 157 reads and 19 writes, in 143 turns. Of the commands, about 45% only
// read, 30% run one of the project's jobs, and 25% change files.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { besidePi, cheaperThanPi } from '../harness/scaling.mjs'
import { linesOf, times } from '../model/work.mjs'

const [turns, steps, files] = [80, 6, 1000]
/** Read, edit, write, and the commands: look, job, change. An edit is of the file last read. */
const cycle = [...'lrejelreejclreejlreecjlrlejcwlreejclrelejcrlreec']
const pathOf = file => `src/${file % 50}/module-${file}.ts`
const contentOf = file => [0, 1, 2].flatMap(part => linesOf(file + part * files)).join('\n')

/** Each call's kind, and the file that it is about. */
const calls = []
for (let at = 0, file = 0, line = 0; at < turns * steps; at++) {
  const kind = cycle[at % cycle.length]
  if (kind === 'r') [file, line] = [file + 7, 0]
  calls.push({ kind, at, file, path: pathOf(file), line: kind === 'e' ? ++line : line })
}

const kinds = {
  r: ({ path, file }, tools) => [tools.read(path), `File ${file + 2 * files}, line 32:`],
  e: ({ path, file, line, at }, tools) => [
    tools.edit(path, `File ${file}, line ${line}:`, `Change ${at}:`),
    path,
  ],
  w: ({ at }, tools) => [tools.write(`out/new-${at}.ts`, contentOf(at)), `new-${at}.ts`],
  l: ({ path, file }, tools) => [tools.bash(`grep -n 'line 3' ${path} | head -9`), `${file}, line`],
  j: ({ at }, tools) => [tools.bash(`./check.sh ${at} 2>&1 | tail -5`), `checked ${at}`],
  c: ({ path, at }, tools) => [
    tools.bash(`cp ${path} out/copy-${at}.ts && echo copied ${at}`),
    `copied ${at}`,
  ],
}

export default {
  ...besidePi,
  about: `${turns} turns of ${steps} calls in a git repository of ${files} files of 6 KB, in the proportions of recorded sessions. Taploop is in the mode \`accept-edits\` with two allow rules, and keeps checkpoints. CPU is the engine's.`,
  columns: { cpuMs: 'CPU ms a call', wallMs: 'ms a call', peakMb: 'Peak MB' },
  targets: [cheaperThanPi('CPU', 'cpuMs', '', 2), cheaperThanPi('Time', 'wallMs', '', 1, 2)],
  scripts: {
    mixed(step, tools, turn) {
      const call = calls[turn * steps + step - 1]
      const [made, output] = kinds[call.kind](call, tools)
      return { ...made, expect: [output] }
    },
  },

  prepare({ project }) {
    for (const folder of times(50, n => `src/${n - 1}`))
      mkdirSync(`${project}/${folder}`, { recursive: true })
    for (let file = 0; file < files; file++)
      writeFileSync(`${project}/${pathOf(file)}`, contentOf(file))
    writeFileSync(`${project}/check.sh`, '#!/bin/sh\necho "checked $1"\n', { mode: 0o755 })
    execFileSync('git', ['init', '--quiet'], { cwd: project })
  },

  sample: async ({ project, run }) => {
    for (const { path, file } of calls) writeFileSync(`${project}/${path}`, contentOf(file))
    rmSync(`${project}/out`, { recursive: true, force: true })
    mkdirSync(`${project}/out`)
    const { figures } = await run()
    for (const { path, at } of calls.filter(({ kind }) => kind === 'e'))
      assert(readFileSync(`${project}/${path}`, 'utf8').includes(`Change ${at}:`))
    return figures
  },

  async measure({ startEngine, timed, peakMb }) {
    const allow = ['Bash(./check.sh *)', 'Bash(cp *)']
    const engine = await startEngine({ permissions: { mode: 'accept-edits', allow } })
    const session = await engine.open()
    const { wallMs, cpuMs } = await timed(async () => {
      for (let turn = 0; turn < turns; turn++) await session.work(steps, 'mixed')
    })
    await engine.close()
    return { cpuMs: cpuMs / calls.length, wallMs: wallMs / calls.length, peakMb: peakMb() }
  },
}
