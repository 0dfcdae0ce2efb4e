// A plugin, or a program that it starts, can write to descriptor 1, and Node cannot move that. So
// the engine runs in a child process whose stdout is stderr, with the protocol on two other pipes.
// That child also outlives an editor's SIGKILL by long enough to end what it has started.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { Socket } from 'node:net'
import type { Readable, Writable } from 'node:stream'

const marker = 'TAPLOOP_ACP_RELAYED'

/** The signals that end the server. */
export const stopSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** The two directions of the protocol. */
export interface Streams {
  readonly input: Readable
  readonly output: Writable
}

/** Runs this command again in a child, and passes the protocol through. Gives its exit code. */
export async function relay(): Promise<number> {
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], {
    env: { ...process.env, [marker]: '1' },
    stdio: ['ignore', 2, 2, 'pipe', 'pipe'],
    windowsHide: true,
  })
  const [input, output] = [child.stdio[3] as Writable, child.stdio[4] as Readable]
  const stop = (): void => {
    input.destroy()
    output.resume()
  }
  process.stdin.pipe(input)
  output.pipe(process.stdout)
  for (const stream of [process.stdin, process.stdout, input, output]) stream.on('error', stop)
  for (const signal of stopSignals) process.on(signal, stop)
  const [code] = await once(child, 'close')
  process.stdin.destroy()
  return code ?? 1
}

/** The protocol's pipes, if this process is the child of `relay`. */
export function relayedStreams(): Streams | undefined {
  if (!process.env[marker]) return undefined
  // Commands get this environment, and may run `taploop acp` themselves.
  delete process.env[marker]
  return {
    input: new Socket({ fd: 3, readable: true, writable: false }),
    output: new Socket({ fd: 4, readable: false, writable: true }),
  }
}
