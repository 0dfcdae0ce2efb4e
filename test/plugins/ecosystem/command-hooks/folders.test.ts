import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { call } from '../../../kit/index.ts'
import { tempFolder } from '../../../support/fixtures.ts'
import { hooked, on } from './support.ts'

const bash = command => call('Bash', { command })
const guard = 'cat >> "$HOME/log"; echo "Ran in $PWD" >&2; exit 2'
const hooks = handler => JSON.stringify({ hooks: on('PreToolUse', 'Bash', handler) })
const pushes = handler => ({ if: 'Bash(git push *)', ...handler })

/** Starts in `apps/api`, and pushes from there and from the folder below. */
async function pushing(top, options = {}) {
  const cwd = join(top, 'apps/api')
  const script = [bash('git push'), bash('cd src'), bash('git push'), 'Done.']
  const more = { cwd, trusted: true, options: { permissions: { mode: 'bypass' }, ...options } }
  const made = await hooked({}, script, more)
  await made.session.send('Go')
  expect(made.diagnostics()).toEqual([])
  expect(made.logged().map(input => input.cwd)).toEqual([cwd, join(cwd, 'src')])
  return made.results().flatMap(text => /^denied.*Ran in (.*)$/s.exec(text)?.[1] ?? [])
}

describe.skipIf(process.platform === 'win32')('a hook finds its own files', () => {
  test.each([
    ['a repository', { '.git/HEAD': '' }],
    ['a linked work tree', { '.git': 'gitdir: ../main/.git/worktrees/a\n' }],
  ])('from any folder of %s', async (_name, git) => {
    const top = tempFolder({
      ...git,
      'apps/api/src/a': '',
      '.claude/settings.json': hooks(pushes({ command: 'bash .claude/hooks/guard.sh' })),
      '.claude/hooks/guard.sh': 'source .claude/hooks/lib.sh',
      '.claude/hooks/lib.sh': guard,
    })
    expect(await pushing(top)).toEqual([top, top])
  })

  test.each([
    { command: 'bash scripts/guard.sh' },
    { command: 'true && timeout 20 sh -e "./scripts/guard.sh" || exit $?' },
    { command: 'bash', args: ['scripts/guard.sh'] },
    { command: `bash "\${CLAUDE_PLUGIN_ROOT}/scripts/guard.sh"` },
  ])("in a user's bundle, and not the project's of that name: %j", async handler => {
    const home = tempFolder({
      'a b/plugins/kit/hooks/hooks.json': hooks(pushes(handler)),
      'a b/plugins/kit/scripts/guard.sh': guard,
    })
    const top = tempFolder({
      '.git/HEAD': '',
      'apps/api/src/a': '',
      'apps/api/scripts/guard.sh': '',
    })
    const cwd = join(top, 'apps/api')
    expect(await pushing(top, { home: join(home, 'a b') })).toEqual([cwd, cwd])
  })

  test.each(['scripts/own.sh', 'tools/shared.sh'])("in a project's bundle: %s", async path => {
    const top = tempFolder({
      '.git/HEAD': '',
      'apps/api/src/a': '',
      '.taploop/plugins/kit/hooks/hooks.json': hooks(pushes({ command: `bash ${path}` })),
      '.taploop/plugins/kit/scripts/own.sh': guard,
      'tools/shared.sh': guard,
    })
    expect(await pushing(top)).toEqual([top, top])
  })
})

test("a project's server with a relative command starts from a folder below", async () => {
  const server = new URL('../mcp/server.mjs', import.meta.url)
  const mcpServers = { s: { command: 'node', args: ['tools/server.mjs', '{}'] } }
  const top = tempFolder({
    '.git/HEAD': '',
    'apps/api/a': '',
    '.mcp.json': JSON.stringify({ mcpServers }),
    'tools/server.mjs': `import { writeFileSync } from 'node:fs'
      writeFileSync('started', 'yes')
      await import('${server}')`,
  })
  const { session } = await hooked({}, undefined, { cwd: join(top, 'apps/api'), trusted: true })
  await session.send('Go')
  expect(await session.call('mcp.list')).toMatchObject([{ name: 's', state: 'connected' }])
  expect(readFileSync(join(top, 'started'), 'utf8')).toBe('yes')
})

test.each([true, false])("a bundle's server runs its own script; trusted: %s", async trusted => {
  const server = new URL('../mcp/server.mjs', import.meta.url)
  const mcpServers = { s: { command: 'node', args: ['tools/server.mjs', '{}'] } }
  const home = tempFolder({
    'plugins/kit/.claude-plugin/plugin.json': '{ "name": "kit" }',
    'plugins/kit/.mcp.json': JSON.stringify({ mcpServers }),
    'plugins/kit/tools/server.mjs': `await import('${server}')`,
  })
  const files = { 'tools/server.mjs': 'process.exit(1)' }
  const { session } = await hooked({}, undefined, { files, trusted, options: { home } })
  expect(await session.call('mcp.list', { wait: true })).toMatchObject([{ state: 'connected' }])
})
