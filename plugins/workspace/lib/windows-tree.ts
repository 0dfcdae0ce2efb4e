import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { exitOf, isUnreaped, type Program, type Tree } from './tree.ts'

/** Starts a program on Windows, where a tree can be followed only while its root lives. */
export async function startWindowsTree({ file, args, cwd, env, input }: Program): Promise<Tree> {
  const child = spawn(file, args, {
    cwd,
    env,
    windowsHide: true,
    stdio: [input ? 'pipe' : 'ignore', 'pipe', 'pipe'],
  })
  const exited = exitOf(child)
  await once(child, 'spawn')

  async function stop(): Promise<void> {
    if (!isUnreaped(child)) return
    const taskkill = join(env.SYSTEMROOT ?? 'C:\\Windows', 'System32', 'taskkill.exe')
    const options = { env, stdio: 'ignore', windowsHide: true } as const
    await exitOf(spawn(taskkill, ['/pid', String(child.pid), '/t', '/f'], options))
    child.kill()
    await exited
  }
  return { child, exited, stop }
}
