import { textOf } from 'taploop'
import { Permissions } from 'taploop/kit'
import { defaultPlugins } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { tempFolder, testEngine } from '../../../support/fixtures.ts'

/** A session of the default plugins over these files, whose model makes the calls that it is told. */
export async function recalling(files = {}, options = {}, more = []) {
  const model = scriptedModel()
  const probe = {}
  const spy = {
    name: 'probe',
    needs: [Permissions],
    apply: ({ agent, use }) => void Object.assign(probe, { agent, gate: use(Permissions) }),
  }
  const plugins = defaultPlugins({ permissions: { mode: 'bypass' }, ...options })
  const engine = await testEngine([...plugins, model, spy, ...more])
  const cwd = tempFolder(files)
  return Object.assign(probe, {
    model,
    engine,
    cwd,
    async open() {
      await probe.session?.close()
      probe.session = await engine.openSession({ cwd, id: 's', interactive: true })
      probe.events = collectEvents(probe.session)
      return probe
    },
    async run(name, input) {
      model.add(call(name, input), 'Done.')
      await probe.session.send('Go')
      const result = resultsOf(probe.session).at(-1)
      return { ...result, id: result.callId, text: textOf(result) }
    },
    async say(text, answer = 'Noted.') {
      model.add(answer)
      await probe.session.send(text)
    },
    recall: input => probe.run('Recall', input),
    find: async query => (await probe.recall({ query })).text,
    deny: (...deny) => probe.gate.addRules({ deny }),
  }).open()
}
