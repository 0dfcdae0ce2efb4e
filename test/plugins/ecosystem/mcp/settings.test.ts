import { join } from 'node:path'
import { fence, McpServers, workspace } from 'taploop/plugins'
import { expect, onTestFinished, test, vi } from 'vitest'
import { argsWithProject } from '../../../../plugins/ecosystem/mcp/project-paths.ts'
import { tempFolder } from '../../../support/fixtures.ts'
import { stdio, withServers } from './fixtures.ts'

const where = stdio({ tools: ['where'] })
const project = () => tempFolder({ '.mcp.json': `\uFEFF${JSON.stringify({ s: where })}\r\n` })
const user = () => tempFolder({ 'mcp.json': JSON.stringify({ mcpServers: { s: where } }) })

test("an untrusted folder starts nothing, and a user's server keeps out of it", async () => {
  const { use, list, warnings, cwd } = await withServers(
    {},
    { home: user(), open: { cwd: project() } },
  )
  expect(JSON.parse((await use('mcp__s__where')).text).cwd).not.toContain(cwd)
  expect(await list()).toMatchObject([
    { state: 'connected', origin: expect.stringMatching(/[\\/]mcp\.json$/) },
    { state: 'skipped' },
  ])
  expect(warnings()).toMatchObject([{ code: 'folder_untrusted' }])
})

test('a relative cwd is used only in a trusted folder', async () => {
  const servers = { s: { ...where, cwd: 'tools' } }
  const cwd = tempFolder({ 'tools/a': '' })
  const untrusted = await withServers(servers, { open: { cwd } })
  expect(await untrusted.list()).toMatchObject([{ state: 'skipped' }])
  expect(untrusted.warnings()).toMatchObject([{ code: 'folder_untrusted' }])
  const { use } = await withServers(servers, { open: { cwd, trusted: true } })
  expect(JSON.parse((await use('mcp__s__where')).text).cwd).toBe(join(cwd, 'tools'))
})

test("a trusted folder's server wins over the user's, and starts in the folder", async () => {
  const open = { cwd: project(), trusted: true }
  const { use, warnings } = await withServers({}, { home: user(), open })
  expect(JSON.parse((await use('mcp__s__where')).text).cwd).toBe(open.cwd)
  expect(warnings()).toMatchObject([{ code: 'mcp_shadowed' }])
})

test('a local workspace lets a project start a process, whatever its plugin is named', async () => {
  const plugins = [{ ...workspace(), name: 'ejected', replaces: 'workspace' }]
  const { list } = await withServers({}, { plugins, open: { cwd: project(), trusted: true } })
  expect(await list()).toMatchObject([{ state: 'connected' }])
})

test('a fenced workspace is not local', async () => {
  const open = { cwd: project(), trusted: true }
  const { warnings } = await withServers({}, { plugins: [fence()], open })
  expect(warnings()).toMatchObject([{ code: 'mcp_outside_sandbox' }])
})

test('with another workspace, neither a project nor a client starts a process', async () => {
  const original = workspace()
  const apply = (context, state) => {
    const provide = (key, files) => context.provide(key, { ...files, spawn: Promise.reject })
    return original.apply({ ...context, provide }, state)
  }
  const plugins = [{ ...original, name: 'confined', replaces: 'workspace', apply }]
  const open = { cwd: project(), trusted: true }
  const { session, list, warnings } = await withServers({}, { plugins, open })
  expect(await list()).toMatchObject([{ state: 'skipped' }])
  expect(warnings()).toMatchObject([{ code: 'mcp_outside_sandbox' }])
  await expect(session.call('mcp.add', { name: 't', server: where })).rejects.toMatchObject({
    code: 'mcp_outside_sandbox',
  })
})

test("variables come from the workspace and the bundle, never from the engine's process", async () => {
  vi.stubEnv('LOGNAME', 'ambient')
  onTestFinished(() => vi.unstubAllEnvs())
  const [a, root, fallback, unset] = ['A', 'ROOT', 'B:-b', 'LOGNAME'].map(name => `\${${name}}`)
  const entry = { ...where, args: [...where.args, root, fallback, unset], env: { COPY: a } }
  const origin = { path: '/kit', scope: 'user', bundle: { name: 'kit', variables: { ROOT: '/r' } } }
  let remove
  const bundle = {
    name: 'bundle',
    needs: [McpServers],
    apply({ use }) {
      remove = use(McpServers).add({ s: entry }, origin)
    },
  }
  const options = { plugins: [bundle], workspace: { env: { A: '$(a)' } } }
  const { use, list, warnings } = await withServers({}, options)
  const { env, args } = JSON.parse((await use('mcp__plugin_kit_s__where')).text)
  expect(args.slice(3)).toEqual(['/r', 'b', unset])
  expect(env).toMatchObject({ COPY: '$(a)', ROOT: '/r' })
  expect(env.LOGNAME).toBeUndefined()
  expect(warnings()[0].message).toContain(`${unset} is not set in the workspace's environment`)
  remove()
  expect(await list()).toEqual([])
})

test('each broken file and entry is named, with no secret quoted', async () => {
  const { list, warnings } = await withServers(
    {
      empty: {},
      socket: { type: 'ws', url: 'ws://127.0.0.1:1' },
      header: { url: 'http://127.0.0.1:1', headers: { Key: 'sec\nret' } },
    },
    { home: tempFolder({ 'mcp.json': '{\n"a": oops }' }) },
  )
  const errors = (await list()).flatMap(server => server.errors).join('\n')
  for (const words of ['line 2', 'needs a "command"', '"type" must be one of', 'header "Key"'])
    expect(errors).toContain(words)
  expect(errors).not.toContain('sec')
  expect(warnings()).toHaveLength(4)
})

test("a repository's server starts at its top, also for a session in a subfolder", async () => {
  const files = { '.git/HEAD': '', 'sub/a': '', '.mcp.json': JSON.stringify({ s: where }) }
  const top = tempFolder(files)
  const { use } = await withServers({}, { open: { cwd: join(top, 'sub'), trusted: true } })
  expect(JSON.parse((await use('mcp__s__where')).text).cwd).toBe(top)
})

test.each([
  ['npx -y @modelcontextprotocol/server-filesystem .', 'P'],
  ['npx -y @modelcontextprotocol/server-filesystem ~/notes ./', 'P'],
  ['uvx mcp-server-git --repository .', 'P'],
  ['/usr/bin/mcp-server-filesystem .', 'P'],
  ['node .', '.'],
  ['/opt/mcp-tools/bin/python .', '.'],
  ['npx tsx .', '.'],
  ['uv run --with mcp-tools --directory .', '.'],
  ['uvx --from .', '.'],
  ['npm run mcp-server --prefix .', '.'],
  ['npx mcp-proxy node .', '.'],
])('outside the project, the last word of `%s` becomes %s', (line, last) => {
  const [command, ...args] = line.split(' ')
  expect(argsWithProject(command, args, 'P').at(-1)).toBe(last)
})

test("a user's server gets the project as its root, unless it names folders or is a tenant's", async () => {
  const server = stdio({ tools: ['ask'] })
  const rootsOf = async (args, options) => {
    const made = await withServers({ s: { ...server, args: [...server.args, ...args] } }, options)
    const { roots } = JSON.parse((await made.use('mcp__s__ask', { method: 'roots/list' })).text)
    return { ...made, roots }
  }
  const { roots, cwd, warnings } = await rootsOf(['./data'])
  expect(roots).toMatchObject([{ uri: `file://${cwd}` }])
  expect(warnings()[0].message).toContain('empty folder, so "./data" is not in the project')
  expect((await rootsOf([tempFolder()])).roots).toBeUndefined()
  const tenant = { access: { max: 'use', confined: true }, plugins: [fence()] }
  expect((await rootsOf([], tenant)).roots).toBeUndefined()
})

test('a file that was written for VS Code works', async () => {
  const args = ['workspaceFolder', '/', 'env:A', 'input:api-key', 'input:region'].map(
    name => `\${${name}}`,
  )
  const s = {
    ...where,
    type: 'stdio',
    args: [...where.args, ...args, 8080],
    env: { A: null, OWN: 'own' },
    envFile: '.env',
  }
  const file = { inputs: [{ id: 'api-key' }, { id: 'region', default: 'eu' }], servers: { s } }
  const cwd = tempFolder({
    '.mcp.json': JSON.stringify(file),
    '.env': '\uFEFFFILE="from file"\r\nOWN=other\r\n',
  })
  const options = { open: { cwd, trusted: true }, workspace: { env: { A: 'a', API_KEY: args[0] } } }
  const { use, warnings } = await withServers({}, options)
  const seen = JSON.parse((await use('mcp__s__where')).text)
  expect(seen.args.slice(3)).toEqual([cwd, '/', 'a', args[0], 'eu', '8080'])
  expect(seen.env).toMatchObject({ FILE: 'from file', OWN: 'own' })
  expect(seen.env).not.toHaveProperty('A')
  expect(warnings()).toEqual([])
})

test("an entry that was written for Copilot has only its tools, and Copilot's variables", async () => {
  const s = { ...stdio({ tools: ['where', 'echo'] }), type: 'local', tools: ['where', 'typo'] }
  const servers = { '//': 'A comment.', s: { ...s, env: { COPY: '$A', KEPT: '$B' } } }
  const home = tempFolder({ 'mcp.json': JSON.stringify({ mcpServers: servers }) })
  const { use, list } = await withServers({}, { home, workspace: { env: { A: 'a' } } })
  expect(JSON.parse((await use('mcp__s__where')).text).env).toMatchObject({ COPY: 'a', KEPT: '$B' })
  expect(await list()).toMatchObject([
    { tools: ['mcp__s__where'], errors: ['Its "tools" names "typo", which it does not have.'] },
  ])
})

test.each([
  [{ env: { K: `\${OPENAI_API_KEY}` } }, 'is withheld even if set'],
  [{ env: { K: `\${input:pat}` } }, 'is read from the variable PAT, which is not set'],
  [{ timeout: 60 }, 'For seconds, write 60000'],
  [{ headers: { A: 'b' } }, '"headers" is not for a local server'],
  [{ envFile: `\${workspaceFolder}/.env` }, `"envFile" is the project's`],
  [{ enabled: false }, '"enabled": false'],
  [{ url: `\${BASE}/mcp` }, `\${BASE} is not set`],
])('an entry with %j is told the truth', async (fields, words) => {
  const workspace = { env: { OPENAI_API_KEY: 'dummy' } }
  const { list } = await withServers({ s: { ...where, ...fields } }, { workspace })
  expect((await list())[0].errors.join()).toContain(words)
})
