// `npm start -- "task"` is `taploop run "task"`. With no task, it works on a copy of the sample
// project: with your model if one is configured, and otherwise with a scripted one.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { hasModel } from '../dist/clients/cli/setup/settings.js'

const here = path => fileURLToPath(new URL(`../${path}`, import.meta.url))
const args = process.argv.slice(2)

const connect = `To connect a real model, do one of these:
  export ANTHROPIC_API_KEY=…   then  npm start -- --cwd DIR "your task"
  export OPENAI_API_KEY=…      then  npm start -- --cwd DIR --model NAME "your task"
  for a local server:                npm start -- --base-url http://127.0.0.1:8080/v1 --model NAME "your task"
  for the embedded model (2.7 GB):   npm start -- --local "your task"`

async function taploop(runArgs, options) {
  const cli = [here('dist/clients/cli/main.js'), 'run', ...runArgs]
  const child = spawn(process.execPath, cli, { stdio: 'inherit', ...options })
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => child.kill(signal))
  return (await once(child, 'exit'))[0] ?? 1
}

async function demo(scripted) {
  const folder = mkdtempSync(join(tmpdir(), 'taploop-demo-'))
  const cwd = join(folder, 'project')
  try {
    cpSync(here('templates/sample/project'), cwd, { recursive: true })
    console.error(
      scripted
        ? 'No model is configured, so this run uses a SCRIPTED model: its replies are written in advance.\n' +
            'The engine, the tools and the permission gate are real.'
        : 'No task was given, so your model gets the sample one.',
    )
    console.error('Task: fix the failing test, in a temporary copy of templates/sample/project.\n')
    const flags = [
      '--mode',
      'accept-edits',
      '--allow',
      'Bash(node --test *)',
      '--allow',
      'Bash(npm test *)',
    ]
    if (scripted) flags.push('--plugin', here('templates/sample/model.mjs'))
    const env = scripted ? { ...process.env, TAPLOOP_HOME: join(folder, 'home') } : process.env
    const stdio = [process.stdin.isTTY ? 'inherit' : 'ignore', 'inherit', 'inherit']
    const code = await taploop([...flags, 'Fix the failing test.'], { cwd, env, stdio })
    const passed = spawnSync(process.execPath, ['--test'], { cwd }).status === 0
    console.error(`\nChecked afterwards: the sample's tests ${passed ? 'pass' : 'FAIL'}.`)
    if (scripted) console.error(`\n${connect}`)
    return code || (passed ? 0 : 1)
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

// npm runs scripts in the package's folder, and keeps the one it was typed in as INIT_CWD.
if (args.length > 0) process.exitCode = await taploop(args, { cwd: process.env.INIT_CWD })
else {
  process.exitCode = await hasModel(process.env)
    .then(configured => demo(!configured))
    .catch(error => console.error(`taploop: ${error.message}`) ?? 2)
}
