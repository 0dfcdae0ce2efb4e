// Lets another program set the agent to work: echo 'The build is red.' >> ~/.taploop/inbox.txt
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, watch } from 'node:fs'
import { configurable, noteSender, Storage, Ui } from 'taploop/kit'

/** The start of the file that a session has taken. The hash tells if the file was replaced. */
type Taken = { bytes: number; hash: string }

const hashOf = (data: Buffer) => createHash('sha256').update(data).digest('hex')

export default configurable<{ home?: string }>({
  name: 'inbox',
  // The loader fills in an option of this name.
  properties: { home: { type: 'string' } },
  create: ({ home }) => ({
    needs: [Storage, Ui],
    apply(context) {
      if (!home) throw new Error('It needs the option "home".')
      const [send, ui, file] = [noteSender(context), context.use(Ui), `${home}/inbox.txt`]

      // To empty or move the file would lose what is written at that moment, so it is only read.
      async function deliver(): Promise<void> {
        let text = ''
        await context.use(Storage).update<Taken>('taken', taken => {
          // A session that closed while this waited must leave the text to the next.
          if (context.signal.aborted) return taken ?? { bytes: 0, hash: '' }
          const data = existsSync(file) ? readFileSync(file) : Buffer.alloc(0)
          const start = taken?.hash === hashOf(data.subarray(0, taken?.bytes)) ? taken.bytes : 0
          text = data.toString('utf8', start).trim()
          return { bytes: data.length, hash: hashOf(data) }
        })
        if (!text) return
        ui.notify(`From ${file}: ${text.slice(0, 200)}`)
        send(text)
      }

      mkdirSync(home, { recursive: true, mode: 0o700 })
      watch(home, { signal: context.signal }, (_change, name) => {
        if (name !== 'inbox.txt') return
        deliver().catch(error =>
          ui.notify({ message: `${file} was not delivered: ${error}`, level: 'warning' }),
        )
      })
    },
  }),
})
