import { setTimeout } from 'node:timers/promises'
import { parseEnv } from 'node:util'
import type { JSONRPCMessage, Transport } from '@modelcontextprotocol/client'
import { deserializeMessage, serializeMessage } from '@modelcontextprotocol/client'
import { decodeText } from 'taploop/kit'
import { argsWithOwnFiles } from 'taploop/kit/permissions'
import type { Tree } from 'taploop/kit/workspace'
import { fileInfo, readWhole } from 'taploop/kit/workspace'
import { startIn } from './process.ts'
import type { Local, Strings } from './types.ts'

const graceMs = 300

/** The most bytes of one message from a server. */
export const maxMessageBytes = 16_000_000

/** The SDK's own transport inherits variables of this process, and ends only its direct child. */
export class ProcessTransport implements Transport {
  onclose?: () => void
  onmessage?: (message: JSONRPCMessage) => void
  /** Why it ended, if it did so by itself. */
  reason: string | undefined
  readonly #address: Local
  readonly #log: (text: string) => void
  #line = { text: '', bytes: 0 }
  #tree: Promise<Tree> | undefined
  #closed: Promise<void> | undefined

  constructor(address: Local, log: (text: string) => void) {
    this.#address = address
    this.#log = log
  }

  async start(): Promise<void> {
    this.#tree = this.#spawn()
    const { child, exited } = await this.#tree
    for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe?.on('error', () => {})
    child.stderr?.setEncoding('utf8').on('data', this.#log)
    child.stdout?.setEncoding('utf8').on('data', text => this.#read(text))
    void exited.then(({ code, signal }) => {
      const advice = code === 127 ? ' Check that its command is installed and on the PATH.' : ''
      return this.#end(`Its process ended with ${signal ?? `code ${code}`}.${advice}`)
    })
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const stdin = (await this.#tree)?.child.stdin
    if (stdin?.writable) stdin.write(serializeMessage(message))
  }

  close(): Promise<void> {
    this.#closed ??= this.#stop()
    return this.#closed
  }

  #spawn(): Promise<Tree> {
    const { command, bundleRoot } = this.#address
    return startIn(this.#address.cwd, async cwd => {
      const words = [command, ...this.#address.args]
      const folders = { workspace: { stat: fileInfo }, cwd, own: { bundleRoot } }
      const [file = command, ...args] = bundleRoot ? await argsWithOwnFiles(words, folders) : words
      return { file, args, env: await variablesOf(this.#address), input: new Uint8Array() }
    })
  }

  /** The SDK's `ReadBuffer` drops a line that is not JSON without a word. */
  #read(text: string): void {
    for (const piece of text.split(/(?<=\n)/)) {
      this.#line.bytes += Buffer.byteLength(piece)
      if (this.#line.bytes > maxMessageBytes)
        return void this.#end(`It sent a message of more than ${maxMessageBytes} bytes.`)
      this.#line.text += piece
      if (!piece.endsWith('\n')) return
      try {
        this.onmessage?.(deserializeMessage(this.#line.text))
      } catch {
        this.#log('[A line of standard output was not an MCP message.]\n')
      }
      this.#line = { text: '', bytes: 0 }
    }
  }

  #end(reason: string): Promise<void> {
    if (!this.#closed) this.reason = reason
    return this.close()
  }

  async #stop(): Promise<void> {
    const tree = await this.#tree?.catch(() => undefined)
    if (tree) {
      tree.child.stdin?.end()
      await Promise.race([tree.exited, setTimeout(graceMs, undefined, { ref: false })])
      await tree.stop()
      for (const pipe of tree.child.stdio) pipe?.destroy()
    }
    this.onclose?.()
  }
}

async function variablesOf({ env, envFile }: Local): Promise<Strings> {
  if (!envFile) return env
  const { path, except } = envFile
  const text = decodeText(await readWhole(path, 1_000_000), path)
  const read = Object.entries(parseEnv(text) as Strings).filter(([name]) => !except.includes(name))
  return { ...env, ...Object.fromEntries(read) }
}
