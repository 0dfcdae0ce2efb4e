import { once } from 'node:events'
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { createServer } from 'node:http'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { call } from 'taploop/testing'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { launchBrowser, testPage } from '../../support/browser.ts'
import { blocksIn } from '../../support/docs.ts'
import { tempFolder } from '../../support/fixtures.ts'
import { npm, packInto } from '../../support/packed.ts'
import { git, sampleRepository, start } from '../../support/programs.ts'
import { testServer } from '../../support/sample-task.ts'
import { tempPrefix } from '../../support/temp-prefix.ts'
import { button, logIn, say } from '../gateway/web-page.ts'
import { newUser } from './user.ts'
import { installVerdaccio, startVerdaccio } from './verdaccio.ts'

vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 })

const root = realpathSync(mkdtempSync(tempPrefix()))
const userIn = cwd => newUser(join(root, 'global/bin'), cwd)

beforeAll(async () => {
  const verdaccio = installVerdaccio()
  const flags = ['--global', '--prefix', join(root, 'global'), '--prefer-offline', '--no-audit']
  npm(root, 'install', ...flags, packInto(root))
  await verdaccio
})
afterAll(() => rmSync(root, { recursive: true, force: true }))

/** Gives a user a model that plays these steps. The function gives the last results it was sent. */
async function giveModel(user, ...steps) {
  const server = await testServer([...steps, 'Done.'], { apiKey: 'dummy-key' })
  Object.assign(user.env, { ANTHROPIC_API_KEY: 'dummy-key', ANTHROPIC_BASE_URL: server.url })
  return () => JSON.stringify(server.requests.at(-1).body.messages.at(-1))
}

describe('a hook plugin', () => {
  const project = join(root, 'no-debugger')
  const task = 'taploop run --mode accept-edits "Write a.js with a debugger statement"'

  /** The work must end in a run in which the plugin refuses a call. */
  async function expectRefusal(user, work) {
    const sent = await giveModel(user, call('Write', { file_path: 'a.js', content: 'debugger' }))
    await work()
    expect(sent()).toContain('Leave debugger statements out.')
    expect(existsSync(join(user.cwd, 'a.js'))).toBe(false)
  }

  test('is written, tested and tried', async () => {
    const user = userIn(root)
    await expectRefusal(user, () => user.follow('hook-plugin'))
    const { packages } = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'))
    expect(packages['node_modules/taploop'].resolved).toMatch(/^file:vendor\//)
  })

  test('is published to a folder, installed from there, and updated', async () => {
    const user = userIn(project)
    await expectRefusal(user, () => user.follow('publish', 'To a folder'))
    expect(user.printed['taploop search debugger']).toContain('Keeps debugger statements out')
    expect(user.printed['taploop list']).toContain('0.1.0')
    await user.follow('publish', 'A new version')
    expect(await user.type('taploop list')).toContain('0.1.1')
  })

  test('is published to a git repository, and installed from there', async () => {
    const user = userIn(project)
    const remote = tempFolder()
    git(remote, 'init', '--bare', 'plugins.git')
    const url = pathToFileURL(join(remote, 'plugins.git')).href
    user.addresses['https://git.example.com/acme/plugins.git'] = url
    await user.follow('publish', 'To a git repository')
    user.cwd = tempFolder()
    await expectRefusal(user, () => user.type(task))
  })

  test('is published to an npm registry, which nobody asks for Taploop', async () => {
    const user = userIn(project)
    const { url, token, paths } = await startVerdaccio()
    const npmrc = `registry=${url}\n${url.slice('http:'.length)}/:_authToken=${token}\n`
    writeFileSync(join(user.env.HOME, '.npmrc'), npmrc)
    user.addresses['https://npm.example.com'] = url
    await user.follow('publish', 'To an npm registry')
    const published = user.printed['npm publish --registry https://npm.example.com']
    expect(published).toContain('src/index.ts')
    expect(published).not.toMatch(/vendor|test\//)
    user.cwd = tempFolder()
    await expectRefusal(user, () => user.type(task))
    expect(paths).toContain('/no-debugger')
    expect(paths.filter(path => /^\/taploop(\/|$)/.test(path))).toEqual([])
  })
})

describe('a permission layer', () => {
  test('gets an exception from one file', async () => {
    const user = userIn(sampleRepository())
    const branch = name => call('Bash', { command: `git switch -c ${name}` })
    await giveModel(user, branch('agent/login'), branch('other'))
    await user.follow('permission-layer', 'The built-in layer, with one exception')
    expect(git(user.cwd, 'branch', '--show-current')).toBe('agent/login\n')
  })

  test('is overridden by an installed package', async () => {
    const user = userIn(root)
    await user.follow('permission-layer', 'As a package')
    expect(user.printed['taploop install .']).toContain('Installed keep-migrations')
    user.cwd = tempFolder({ 'migrations/1.sql': 'old' })
    const write = name => call('Bash', { command: `echo new > migrations/${name}.sql` })
    await giveModel(user, write(1), write(2))
    await user.type('taploop run --mode accept-edits "Change the schema"')
    expect(await user.type('cat migrations/*')).toBe('oldnew\n')
  })
})

test('a tool with a zod schema is written, tested and tried', async () => {
  const user = userIn(root)
  const sent = await giveModel(user, call('FindTickets', { word: 'login' }))
  await user.follow('tool')
  expect(sent()).toContain('#7 Login fails')
})

test('a plugin that asks the person passes its test', async () => {
  const user = userIn(root)
  await user.follow('talk-to-the-person')
  expect(user.printed['npm test']).toContain('1 passed')
})

test('compaction is replaced by an installed package', async () => {
  const user = userIn(root)
  await user.follow('replace')
  expect(user.printed['npm test']).toContain('1 passed')
  expect(user.printed['taploop install .']).toContain('compaction')
  expect(user.printed['taploop doctor']).toMatch(/short-memory .*beforeStep/)
})

test('a custom engine runs with no key, and with one', async () => {
  const user = userIn(root)
  await user.follow('custom-engine', 'Assemble a custom engine')
  expect(user.printed['npm start']).toMatch(/This answer is scripted.*Read: ok/s)
  await user.type('npm run typecheck && npm test')
  const sent = await giveModel(user, call('OnCall'))
  await user.follow('custom-engine', 'Choose the plugins')
  expect(sent()).toContain('Ada')
})

test('two tenants share a server, and each sees only their own conversations', async () => {
  const user = userIn(tempFolder())
  // The suite `package` tests the install. Here the package that is installed already will do.
  mkdirSync(join(user.cwd, 'node_modules'))
  symlinkSync(join(root, 'global/lib/node_modules/taploop'), join(user.cwd, 'node_modules/taploop'))
  const options = { cwd: user.cwd, env: user.env }
  async function startModel() {
    const model = start(process.execPath, ['model.mjs'], options)
    await model.printed('The model is running.')
    return model
  }
  const blocks = blocksIn('docs/guides/team.md')
  const under = heading => blocks.filter(block => block.heading === heading)

  await user.follow('team', 'Choose a model')
  const model = await startModel()
  const lines = under('Add two tenants')[0].code.trim().split('\n')
  expect(lines.pop()).toBe('npx taploop serve')
  // npx would take longer than the commands do.
  const type = lines => user.type(`set -e\n${lines.replaceAll('npx taploop', 'taploop')}`)
  await type(lines.join('\n'))
  const server = start('taploop', ['serve', '--port', '0'], options)
  let url
  server.child.stderr.on('data', text => {
    url ??= text.match(/http:\/\/127\.0\.0\.1:\d+/)?.[0]
  })
  const [browser] = await Promise.all([launchBrowser(), server.printed('Serving ')])
  onTestFinished(() => browser.close())

  const { page } = await testPage(browser)
  const keyOf = tenant => readFileSync(join(user.cwd, `${tenant}.key`), 'utf8').trim()
  await logIn(page, url, keyOf('ada'))
  await say(page, 'This is Ada')
  await page.getByRole('log').getByText('Hello from the server.').waitFor()
  await button(page, 'Log out').click()
  await page.locator('input[type=password]').waitFor()

  model.child.kill()
  await startModel()
  await type(under("Change a tenant's model")[0].code)
  const [program, typed, output] = under('Send a request from a program')
  writeFileSync(join(user.cwd, program.file), program.code.replace('http://127.0.0.1:7420', url))
  expect(await user.type(typed.code)).toBe(output.code)

  await logIn(page, url, keyOf('bob'))
  await page.getByRole('link', { name: /Say hello/ }).waitFor()
  expect(await page.getByText('This is Ada').count()).toBe(0)
})

describe('the other templates', () => {
  /** Makes a project, and types what `taploop new` says to. */
  async function userWithNew(kind, name, isTyped = () => true) {
    const user = userIn(root)
    const printed = await user.type(`taploop new ${kind} ${name}`)
    for (const line of printed.match(/(?<=^ {2}).+/gm).filter(isTyped)) await user.type(line)
    return user
  }

  test('a plugin with a scope passes its own checks', async () => {
    const user = await userWithNew('plugin', '@acme/lock-files')
    await user.type('npm run typecheck')
  })

  test('a web app passes its checks, and asks in a browser before a command runs', async () => {
    const user = await userWithNew('web-app', 'my-chat', line => line !== 'npm start')
    await user.type('npm run typecheck')
    await user.type(`cp ${resolve('test/support/ui-plugin.ts')} src`)
    const plugins = join(user.cwd, 'src/plugins.ts')
    appendFileSync(plugins, "import demo from './ui-plugin.ts'\nplugins.push(demo)\n")
    const options = { cwd: user.cwd, env: { ...user.env, PORT: '0' } }
    const server = start(join(user.cwd, 'node_modules/.bin/jiti'), ['src/server.ts'], options)
    const failed = server.ended.then(({ stderr }) => [stderr])
    const [printed] = await Promise.race([once(server.child.stdout, 'data'), failed])
    const browser = await launchBrowser()
    onTestFinished(() => browser.close())
    const { page, problems } = await testPage(browser)
    const hello = join(user.cwd, 'hello.txt')
    const click = name => page.getByRole('button', { name }).click()
    async function send(text, shown = 'echo hello > hello.txt') {
      await page.getByLabel('Message').fill(text)
      await page.keyboard.press('Enter')
      await page.locator('dialog[open], footer').getByText(shown).waitFor()
    }

    const address = `${printed}`.replace('Open ', '')
    for (const key of ['', '#of-an-earlier-start']) {
      await page.goto('about:blank')
      await page.goto(address.split('#')[0] + key)
      await page.getByText('Open the whole address').first().waitFor()
    }
    await Promise.all([page.waitForEvent('load'), page.goto(address)])
    problems.length = 0
    await send('<b>Say hello.</b>')
    await page.getByRole('button', { name: 'Deny' }).click()
    await send('Please.')
    expect(existsSync(hello)).toBe(false)
    await page.reload()
    await page.getByRole('button', { name: 'Allow' }).click()
    await page.getByText('This answer is scripted.').waitFor()
    expect(await page.locator('.user').allTextContents()).toEqual(['<b>Say hello.</b>', 'Please.'])

    const got = value => page.getByText(`Got ${JSON.stringify(value)}`).waitFor()
    await send('/ui select {"message":"Which?","options":["a","b"],"multiple":true}', 'Which?')
    await page.getByLabel('Choice').selectOption(['a', 'b'])
    await click('Answer')
    await got(['a', 'b'])
    await send('/ui input {"message":"Name?","initial":"Ada"}', 'Name?')
    expect(await page.getByLabel('Text').inputValue()).toBe('Ada')
    await page.getByLabel('Text').fill('Grace')
    await click('Answer')
    await got('Grace')
    await send('/ui select {"message":"One?","options":["a","b"]}', 'One?')
    await click('Skip')
    await got(undefined)
    await send('/ui status "Deploying"', 'Deploying')
    await send('/ui select {"message":"One?","options":["a","b"]}', 'One?')
    await page.reload()
    await page.getByLabel('Choice').selectOption('b')
    await click('Answer')
    await got('b')
    expect(await page.locator('footer').textContent()).toBe('Deploying')
    await send('/wait', 'Waiting')
    await click('Stop')
    await page.getByText('Stopped.').waitFor()
    await send('Again.')
    expect([readFileSync(hello, 'utf8'), problems]).toEqual(['hello\n', []])
    server.child.kill('SIGINT')
    expect(await server.ended).toMatchObject({ code: 0, stderr: '' })
  })

  test('a model adapter is installed, and answers', async () => {
    const user = await userWithNew('model-adapter', 'acme')
    await user.type('npm run typecheck')
    await user.type('taploop install .')
    const done = { type: 'done', stop: 'end', inputTokens: 1, outputTokens: 1 }
    const lines = [{ type: 'text', text: 'Hello from acme.' }, done].map(each =>
      JSON.stringify(each),
    )
    const server = createServer((_, response) => response.end(lines.join('\n')))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const flags = `--provider acme --model small --base-url http://127.0.0.1:${server.address().port}`
    expect(await user.type(`taploop run ${flags} Hello`)).toContain('Hello from acme.')
  })

  test('a skill is installed from its folder and from a registry, and is loaded', async () => {
    await userWithNew('skill', 'notes')
    const user = await userWithNew('registry', 'shelf')
    await user.type('taploop publish ../notes --to .')
    await user.type('taploop install shelf:notes')
    const sent = await giveModel(user, call('Skill', { skill: 'notes:notes' }))
    await user.type(`taploop run --allow 'Skill(notes:notes)' "What has changed?"`)
    expect(sent()).toContain('Draft release notes')
  })
})
