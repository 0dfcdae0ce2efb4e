import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { createEngine, textOf } from 'taploop'
import { shell, tools, workspace } from 'taploop/plugins'
import { describe, expect, test } from 'vitest'
import { openShell } from './open.ts'

describe('a command', () => {
  test('gives its output and exit code', async () => {
    const { bash, root } = await openShell()
    expect(await bash('echo hi')).toMatchObject({ status: 'ok', text: 'hi\n[Exit code 0]' })
    expect(await bash('true')).toMatchObject({ status: 'ok', text: '[Exit code 0]' })
    expect(await bash('printf no; false')).toMatchObject({
      status: 'error',
      text: 'no\n[Exit code 1]',
      details: { exitCode: 1, cwd: root },
    })
  })

  test.each([
    ['exit 7', 7, /^\[Exit code 7\]$/],
    ['set -e; false; echo after', 1, /^\[Exit code 1\]$/],
    ['set -eu -o pipefail; echo $UNSET', 1, /UNSET: unbound variable/],
    ['exec sh -c "echo other; exit 3"', 3, /^other\n\[Exit code 3\]\n.*not kept/],
    ['trap "echo bye" EXIT; (exit 4)', 4, /^bye\n\[Exit code 4\]$/],
    ['nothing-by-this-name', 127, /^bash: (line 1: )?nothing-by-this-name: command not found/],
    ['--version', 127, /--version: command not found/],
    ['kill -9 $$', 137, /Exit code 137/],
    ['echo a; kill 0', 143, /^a\n.*Exit code 143/s],
    ['exec >&- 2>&-; exit 5', 5, /^\[Exit code 5\]$/],
    ['echo a # a comment', 0, /^a\n\[/],
    ["cat <<'EOF'\n$HOME `x` \\n 'é'\nEOF", 0, /^\$HOME `x` \\n 'é'\n\[/],
    ['echo $# $0; true & wait', 0, /^0 bash\n\[/],
    ['yes | head -1', 0, /^y\n\[Exit code 0\]$/],
    ['echo a >/dev/stderr; echo b | tee /dev/stdout', 0, /^a\nb\nb\n\[/],
  ])('%j ends with %i, and the next one works', async (command, exitCode, text) => {
    const { bash, printed } = await openShell()
    expect(await bash(command)).toMatchObject({
      text: expect.stringMatching(text),
      details: { exitCode },
    })
    expect(await printed('echo next')).toBe('next')
  })

  test.each([
    ['echo "open', /unexpected EOF/],
    ['echo a\nif then', /^a\n.*syntax error/],
  ])("%j fails in bash's own words", async (command, text) => {
    const { bash } = await openShell()
    expect(await bash(command)).toMatchObject({
      status: 'error',
      text: expect.stringMatching(text),
    })
  })

  test("keeps its exit code if a library's messages get into the list of variables", async () => {
    const { printed } = await openShell({ env: { LD_DEBUG: 'libs', LD_DEBUG_OUTPUT: '/no/where' } })
    expect(await printed('echo ran')).toContain('ran')
  })

  test('may be longer than the system allows an argument to be', async () => {
    const { printed, root } = await openShell()
    const body = 'é \\ "line" $x\n'.repeat(15_000)
    await printed(`cat >big <<'EOF'\n${body}EOF`)
    expect(readFileSync(join(root, 'big'), 'utf8')).toBe(body)
  })

  test.each([
    ['holds a NUL', 'touch m\0x', /NUL/],
    ['is over the limit', `touch m #${'x'.repeat(1_000_000)}`, /more than 1000000/],
  ])('is not run if it %s', async (_name, command, problem) => {
    const { bash, root } = await openShell()
    const result = await bash(command)
    expect(result.status).toBe('error')
    expect(textOf(result)).toMatch(problem)
    expect(existsSync(join(root, 'm'))).toBe(false)
  })
})

describe('nothing waits for a person', () => {
  test('input is closed and there is no terminal', async () => {
    const { printed } = await openShell()
    expect(await printed('cat; read x; echo $?')).toBe('1')
    expect(await printed('(: </dev/tty) 2>/dev/null || echo none')).toBe('none')
  })

  test('git opens no editor or pager, whatever the environment names', async () => {
    const env = { EDITOR: 'sleep 99', GIT_EDITOR: 'sleep 99', GIT_PAGER: 'sleep 99' }
    const { bash, printed } = await openShell({ env, files: { a: 'a' } })
    await printed('git init -q; git config user.name a; git config user.email a@b; git add a')
    expect((await bash('git commit')).text).toMatch(/empty commit message/)
    expect(await printed('git commit -qm first; git -p log --format=%s')).toBe('first')
  })
})

describe('the plugin', () => {
  test('does not start without a gate', async () => {
    await expect(createEngine({ plugins: [tools(), workspace(), shell()] })).rejects.toThrow(
      /permissions/,
    )
  })

  test.each([
    [{ encoding: 'klingon' }, /"klingon" is not an encoding/],
    [{ timeoutMs: 700_000 }, /over "maxTimeoutMs"/],
  ])('refuses the options %j', async (options, message) => {
    await expect(openShell({ options })).rejects.toMatchObject({
      code: 'invalid_options',
      message: expect.stringMatching(message),
    })
  })
})
