import { Readable, Writable } from 'node:stream'
import { finished } from 'node:stream/promises'
import { MessageTooLargeError, ndJsonStream } from '@agentclientprotocol/sdk'
import { messageOf } from 'taploop'
import { oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import type { Flags } from '../setup/arguments.ts'
import { connect } from './agent.ts'
import { type Streams, stopSignals } from './relay.ts'

/** Serves one editor until it leaves, then ends the process. */
export async function serve({ input, output }: Streams, flags: Flags): Promise<never> {
  const stream = ndJsonStream(Writable.toWeb(output), Readable.toWeb(input) as ReadableStream)
  const { connection, closed } = connect(stream, flags, process.env)
  let code = 0
  const fail = (error: unknown): void => {
    code = 1
    say(`taploop: ${oneLine(messageOf(error))}`)
    connection.close()
  }
  for (const signal of stopSignals) process.on(signal, () => connection.close())
  process.on('uncaughtException', fail)
  // An editor that has gone reads no log.
  for (const log of [process.stdout, process.stderr]) log.on('error', () => {})

  await closed.catch(fail)
  if (connection.signal.reason instanceof MessageTooLargeError) fail(connection.signal.reason)
  await finished(output.end(), { readable: false }).catch(() => {})
  // A timer or a socket that a plugin has left must not keep the process.
  process.exit(code)
}
