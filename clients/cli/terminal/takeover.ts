import { constants } from 'node:os'
import { format } from 'node:util'
import type { Screen } from './screen.ts'
import { dim } from './style.ts'
import { safe } from './text.ts'

/** The library asks for modified keys on a timer, which may fire after it has been stopped. */
const plainKeys = '\x1b[>4;0m'

/**
 * Starts the screen, and sees that the terminal is restored however the process stops. `quit` is
 * given the exit code of a signal. Returns the function that gives the terminal back.
 */
export function takeOver(screen: Screen, quit: (code: number) => void): () => void {
  let signalled = false
  const leave = (signal: keyof typeof constants.signals): void => {
    const code = 128 + constants.signals[signal]
    if (signalled && signal !== 'SIGHUP') process.exit(code)
    signalled = true
    quit(code)
  }
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const)
    process.on(signal, leave)
  for (const stream of [process.stdin, process.stdout]) stream.on('error', () => leave('SIGHUP'))
  process.stdin.on('end', () => leave('SIGHUP'))

  const suspend = (): void => {
    screen.stop()
    process.off('SIGTSTP', suspend)
    // The whole job, as the terminal itself would do. Timers wait until it is in front again.
    process.kill(0, 'SIGTSTP')
    setTimeout(() => {
      process.on('SIGTSTP', suspend)
      screen.start()
    }, 50)
  }
  if (process.platform !== 'win32') {
    screen.onSuspend = suspend
    process.on('SIGTSTP', suspend)
  }

  // What a plugin or Node prints would otherwise be drawn over.
  const { log, info, debug } = console
  const { write } = process.stderr
  const print = (text: string): void => screen.print(safe(text).trimEnd().split('\n').map(dim))
  const logged = (...values: unknown[]): void => print(format(...values))
  Object.assign(console, { log: logged, info: logged, debug: logged })
  process.stderr.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    print(Buffer.from(chunk).toString())
    for (const done of rest) if (typeof done === 'function') queueMicrotask(() => done())
    return true
  }

  const release = (): void => {
    process.off('SIGTSTP', suspend)
    Object.assign(console, { log, info, debug })
    process.stderr.write = write
    screen.stop()
  }
  // Node runs this after an uncaught error too, and before it prints the error.
  process.on('exit', () => {
    release()
    screen.terminal.write(plainKeys)
  })
  screen.start()
  return release
}
