import { existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { textOf } from 'taploop'
import { Spare } from 'taploop/kit/workspace'
import { Shell, Workspace } from 'taploop/plugins'
import { expect, onTestFinished, test, vi } from 'vitest'
import { processTable } from '../../../../plugins/workspace/lib/process-table.ts'
import { isAlive } from '../../../support/alive.ts'
import { openShell } from './open.ts'

const patiently = { timeout: 30_000 }
const group = 'echo $(ps -o pgid= -p $$)'

/** Runs `work` in one turn, with a function that runs a command and gives what it printed. */
async function inOneTurn(work, setup = {}) {
  const contexts = []
  const plugin = {
    name: 'user',
    needs: [Shell, Workspace],
    apply: given => void contexts.push(given),
  }
  const { root, session } = await openShell({ ...setup, plugins: [plugin] })
  const [context] = contexts
  let done
  await context.agent.claim(async agent => {
    const run = async (command, input = {}) => {
      const result = await agent.run({ name: 'Bash', input: { command, ...input } })
      return textOf(result).replace(/\n?\[Exit code 0\]$/, '')
    }
    /** The process group of a command that was not the first in it. A busy machine may need several. */
    async function reusedGroup() {
      let last
      for (let tries = 0; tries < 50; tries++) {
        const next = await run(group)
        if (next === last) return Number(next)
        last = next
      }
      throw new Error('No shell was started ahead.')
    }
    done = work({
      run,
      reusedGroup,
      root,
      agent,
      shell: context.use(Shell),
      workspace: context.use(Workspace),
    })
    await done.catch(() => {})
    agent.end({ status: 'done' })
  })
  return { value: await done, session }
}

const membersOf = async id => (await processTable()).filter(row => row.group === id)

test('a shell that was started ahead is as new, and ends with the turn', async () => {
  const { value: id } = await inOneTurn(async ({ run, reusedGroup }) => {
    const look =
      'echo $# $0 $- $? ${OLDPWD-none}; umask; trap; declare -F; env | grep -v TREE | sort'
    const first = await run(look)
    const id = await reusedGroup()
    await run('f() { :; }; plain=1; umask 077; set -f; trap : INT')
    expect(await run(look)).toBe(first)
    expect(await run('cat; echo $plain; [ $$ = "$(exec sh -c \'echo $PPID\')" ]')).toBe('')
    return id
  })
  await vi.waitUntil(async () => (await membersOf(id)).length === 0, patiently)
})

test('it starts in the folder that has that name now, with the variables of now', async () => {
  const work = async ({ run, reusedGroup, root, shell }) => {
    await run('cd sub')
    await reusedGroup()
    renameSync(join(root, 'sub'), join(root, 'old'))
    mkdirSync(join(root, 'sub'))
    expect(await run('ls; pwd; cd -')).toContain(`${root}/sub\n${root}\n`)
    const remove = shell.addEnv({ ADDED: 'yes' })
    expect(await run('echo $ADDED')).toBe('yes')
    await reusedGroup()
    remove()
    expect(await run('echo ${ADDED-gone}')).toBe('gone')
  }
  await inOneTurn(work, { files: { 'sub/a': '' } })
})

test('the folder in which the first command ran can be removed without a trace', async () => {
  await inOneTurn(async ({ run, root }) => {
    mkdirSync(join(root, 'sub'))
    // After a job, the next command is a frame's first.
    await run('cd sub; : &')
    await run('cd ..; rmdir sub')
    expect(await run('echo next')).toBe('next')
  })
})

test("it has the engine's umask of now", async ({ skip }) => {
  skip(process.platform !== 'linux', 'Only Linux tells.')
  await inOneTurn(async ({ run, reusedGroup }) => {
    await reusedGroup()
    const before = process.umask(0o057)
    expect(await run('umask').finally(() => process.umask(before))).toBe('0057')
  })
})

test('a command that is interrupted while its shell is awaited never starts', async () => {
  await inOneTurn(async ({ run, reusedGroup, agent, workspace }) => {
    await reusedGroup()
    // The job holds the output, so the next shell is waited for in vain.
    await run("sh -c 'sleep 99 &'")
    const spawn = vi.spyOn(workspace, 'spawn')
    const { take } = Spare.prototype
    const taking = vi.spyOn(Spare.prototype, 'take').mockImplementation(function () {
      void agent.interrupt()
      return take.call(this)
    })
    await run(': >ran').catch(() => {})
    expect(taking).toHaveBeenCalled()
    taking.mockRestore()
    expect(spawn).not.toHaveBeenCalled()
  })
})

test.for([
  ['in its group', "sh -c 'sleep 99 >/dev/null 2>&1 & echo $!'"],
  ['that holds the output', "sh -c 'sleep 99 & echo $!'"],
  ['in its own session', "sh -c 'setsid sleep 99 >/dev/null 2>&1 & echo $!'", 'Linux'],
])(
  "a program's job %s outlives a later command that is stopped",
  async ([, job, only], { skip }) => {
    skip(only === 'Linux' && process.platform !== 'linux', 'Only Linux can trace these.')
    const { value: pid, session } = await inOneTurn(async ({ run, reusedGroup }) => {
      await reusedGroup()
      const pid = await run(job)
      expect(await run('sleep 99', { timeout: 50 })).toMatch(/Timed out/)
      return pid
    })
    expect(isAlive(pid)).toBe(true)
    await session.close()
    expect(isAlive(pid)).toBe(false)
  },
)

test('what a daemon that cannot be traced prints is in no later result', async ({ skip }) => {
  skip(process.platform !== 'linux', 'Only Linux has setsid.')
  const files = { daemon: 'echo $$ >pid; until [ -e go ]; do sleep 0.01; done; echo late; : >said' }
  const work = async ({ run, reusedGroup, root }) => {
    onTestFinished(() => {
      if (!existsSync(join(root, 'said'))) process.kill(+readFileSync(join(root, 'pid'), 'utf8'))
    })
    await reusedGroup()
    await run('env -i setsid -f sh daemon; until [ -s pid ]; do sleep 0.01; done')
    expect(await run(': >go; until [ -e said ]; do sleep 0.01; done; echo own')).toBe('own')
  }
  await inOneTurn(work, { files })
})

test('a command that is stopped in it takes its children along', async () => {
  await inOneTurn(async ({ run, reusedGroup }) => {
    const id = await reusedGroup()
    expect(await run('trap "" TERM; sleep 99 & wait', { timeout: 200 })).toMatch(/Timed out/)
    await vi.waitUntil(async () => (await membersOf(id)).length === 0, patiently)
    expect(await run('echo next')).toBe('next')
  })
})

test('one that is killed while it waits is replaced', async () => {
  await inOneTurn(async ({ run, reusedGroup }) => {
    const id = await reusedGroup()
    await vi.waitUntil(async () => (await membersOf(id)).length === 6, patiently)
    const rows = await membersOf(id)
    const childOf = ({ pid }) => rows.filter(row => row.parent === pid)
    const [shell] = childOf({ pid: id }).flatMap(childOf).flatMap(childOf)
    process.kill(shell.pid, 'SIGKILL')
    await vi.waitUntil(async () => (await membersOf(id)).length === 0, patiently)
    expect(await run('echo next')).toBe('next')
  })
})
