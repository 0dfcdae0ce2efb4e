// The whole default preset, with its log on disk.
import { createEngine } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { mainModel } from '../model/work.mjs'

export async function start(job, { plugins: more = [], ...options } = {}) {
  const plugins = defaultPlugins({ home: job.home, models: { main: mainModel(job) }, ...options })
  const engine = await createEngine({ plugins: [...plugins, ...more] })
  return {
    async open(options, onDelta) {
      const session = await engine.openSession(options)
      session.on(event => event.type === 'text.delta' && onDelta(event.text))
      return {
        async send(task) {
          const { status, error } = await session.send(task)
          if (status !== 'done') throw new Error(`The turn is ${status}: ${error?.message}`)
        },
        call: (action, args) => session.call(action, args),
        close: () => session.close(),
      }
    },
    close: () => engine.close(),
  }
}
