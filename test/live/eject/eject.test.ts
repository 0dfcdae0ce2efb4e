import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { connect } from 'taploop/client'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { ejectedFiles } from '../../../clients/cli/project/eject.ts'
import { createFolder, filesIn } from '../../../clients/cli/project/files.ts'
import { firstPartyPlugins } from '../../../clients/cli/project/first-party.ts'
import { writeFolder } from '../../marketplace/support.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { npm, packInto } from '../../support/packed.ts'
import { cleanEnvironment, start } from '../../support/programs.ts'
import { modelFlags, testServer } from '../../support/sample-task.ts'
import { tempPrefix } from '../../support/temp-prefix.ts'
import { registryOf } from './registry.ts'
import { copiesNotRun, expectTaskDone, homeFiles, settings, taskModel, used } from './task.ts'

vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 })

const root = realpathSync(mkdtempSync(tempPrefix()))
const project = join(root, 'project')
const copyOf = name => join(project, 'copies', name)
const bin = name => join(project, 'node_modules/.bin', name)
const manifestOf = plugin => JSON.parse(ejectedFiles(plugin).get('package.json'))
const plugins = firstPartyPlugins()

/** Runs a program that must succeed, and gives what it printed. */
async function run(program, args, options) {
  const { code, stdout, stderr } = await start(program, args, { cwd: project, ...options }).ended
  expect(code, stdout + stderr).toBe(0)
  return stdout
}

const taploop = (args, options) => run(bin('taploop'), args, options)

// One install serves all copies: the tarball, and every package that one of them declares.
beforeAll(() => {
  const declared = plugins.map(manifestOf).flatMap(it => [it.dependencies, it.devDependencies])
  const dependencies = Object.assign({}, ...declared, { taploop: `file:${packInto(root)}` })
  const config = JSON.parse(readFileSync('templates/common/tsconfig.json', 'utf8'))
  writeFolder(
    {
      'package.json': { private: true, type: 'module', dependencies },
      'tsconfig.json': { ...config, include: config.include.map(part => `copies/*/${part}`) },
    },
    project,
  )
  npm(project, 'install', '--prefer-offline', '--no-audit', '--no-fund', '--ignore-scripts')

  // The command would pack Taploop into each copy's vendor/, which takes a second or more.
  for (const plugin of plugins) {
    const folder = join(project, 'node_modules/taploop', relative('.', plugin.folder))
    createFolder(copyOf(plugin.name), ejectedFiles({ ...plugin, folder }))
  }
})
afterAll(() => rmSync(root, { recursive: true, force: true }))

describe('every copy', () => {
  test('type-checks against the packed tarball', async () => {
    await run(bin('tsc'), [])
    const checked = await run(bin('tsc'), ['--listFilesOnly'])
    for (const { name } of plugins) expect(checked).toContain(join(copyOf(name), 'src/index.ts'))
  })

  test('passes its own test', async () => {
    const flags = ['--no-isolate', '--maxWorkers=1', '--testTimeout=60000', '--reporter=json']
    const report = JSON.parse(await run(bin('vitest'), ['run', ...flags]))
    expect(report).toMatchObject({ numPassedTests: plugins.length, numFailedTests: 0 })
  })
})

test("the packed command's copy can be changed, and runs with --plugin", async () => {
  const copy = join(project, 'mine')
  await taploop(['eject', 'todos', copy])
  for (const [path, text] of filesIn(copyOf('todos')))
    expect(readFileSync(join(copy, path), 'utf8')).toBe(text)

  const change = (path, from, to) => {
    const text = readFileSync(join(copy, path), 'utf8')
    expect(text).toMatch(from)
    writeFileSync(join(copy, path), text.replace(from, to))
  }
  change('src/tool.ts', /description:\s+'/, '$&Mine. ')
  await run(bin('tsc'), [], { cwd: copy })

  const model = await testServer(['Done.'])
  const env = cleanEnvironment({ ANTHROPIC_API_KEY: 'dummy-key' })
  await taploop(['run', ...modelFlags(model), '--plugin', '.', 'Plan'], { cwd: copy, env })
  const tools = model.requests[0].body.tools.filter(({ name }) => name === 'TodoWrite')
  expect(tools.map(({ description }) => description.slice(0, 5))).toEqual(['Mine.'])
})

describe('with eleven copies installed', () => {
  const state = join(root, 'server')
  const tenantRoot = join(root, 'acme')
  // The command works in the tenant's home, so that one install serves both.
  const TAPLOOP_HOME = join(state, 'tenants/acme')
  const main = { provider: 'anthropic', model: 'test-model', contextWindow: 200_000 }
  const modelOn = ({ url }) => ({ main: { ...main, apiKey: 'dummy-key', baseUrl: url } })

  test('they install', async () => {
    writeFolder({ '.keep': '' }, tenantRoot)
    const flags = ['--state', state, '--root', tenantRoot, '--allow', 'unconfinedShell']
    await taploop(['tenant', 'add', 'acme', ...flags])

    const needed = plugins
      .filter(({ name }) => name in used)
      .flatMap(plugin => Object.keys(manifestOf(plugin).dependencies))
    const registry = await registryOf(project, needed)
    const env = cleanEnvironment({ TAPLOOP_HOME, npm_config_registry: registry.url })
    await taploop(['install', ...Object.keys(used).map(copyOf), '--yes'], { env })
    const listed = JSON.parse(await taploop(['list', '--output', 'json'], { env }))
    expect(listed).toHaveLength(11)
    writeFolder(homeFiles, TAPLOOP_HOME)
  })

  test('the command does a task that uses each, and resumes it', async () => {
    const [cwd, coverage, model] = [tempFolder(), tempFolder(), await taskModel()]
    writeFolder({ 'settings.json': { ...settings, models: modelOn(model) } }, TAPLOOP_HOME)
    const options = { cwd, env: cleanEnvironment({ TAPLOOP_HOME, NODE_V8_COVERAGE: coverage }) }
    const session = ['run', '--session', 'by-command']

    const printed = await taploop([...session, '--output', 'stream-json', 'Greet me'], options)
    const events = printed.trimEnd().split('\n').map(JSON.parse)
    expectTaskDone(events, cwd)
    expect(events.at(-1)).toMatchObject({ type: 'turn.ended', text: 'Done.' })
    expect(await taploop([...session, '/compact'], options)).toContain('Summarised')
    expect(copiesNotRun(coverage)).toEqual([])
  })

  test('the server does a task that uses each', async () => {
    const [coverage, model] = [tempFolder(), await taskModel()]
    const input = JSON.stringify({ ...settings, models: modelOn(model) })
    await taploop(['tenant', 'set', 'acme', '--state', state, '--options', '-'], { input })
    const key = (await taploop(['key', 'issue', 'acme', '--state', state])).trim()
    const env = cleanEnvironment({ NODE_V8_COVERAGE: coverage })
    const flags = ['--state', state, '--port', '0', '--sandbox', 'off']
    const server = start(bin('taploop'), ['serve', ...flags], { env })
    let said = ''
    server.child.stderr.on('data', text => {
      said += text
    })
    await server.printed('Serving ')

    const client = await connect({ url: said.match(/ws:\S+\/v1\/ws/)[0], key })
    const session = await client.openSession({ cwd: '.' })
    const events = []
    session.on(event => events.push(event))
    expect(await session.send('Greet me')).toMatchObject({ status: 'done', text: 'Done.' })
    expectTaskDone(events, tenantRoot)
    expect((await session.send('/compact')).text).toContain('Summarised')
    await client.close()
    server.child.kill('SIGTERM')
    await server.ended
    expect(copiesNotRun(coverage)).toEqual([])
  })
})
