import { textOf } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { arrayStore, tempFolder, testSession } from './fixtures.ts'

/** A Markdown file with front matter. */
export const md = (front, body = 'Body.') => `---\n${front}\n---\n${body}\n`

/** A project's skill, as an entry for `tempFolder`. */
export const skill = (name, front = '', body = `Body of ${name}.`) => ({
  [`.claude/skills/${name}/SKILL.md`]: md(`description: About ${name}\n${front}`, body),
})

/** The default plugins on a project. With `answer`, a person answers each request for approval. */
export async function project(files, settings = {}) {
  const { steps = [], answer, options = {}, plugins = [], log, cwd = tempFolder(files) } = settings
  const model = scriptedModel()
  model.add(...steps)
  const preset = defaultPlugins({
    models: false,
    checkpoints: false,
    permissions: { allow: ['Skill'] },
    ...(log && { store: false }),
    ...options,
  })
  const session = await testSession(
    [...preset, model, ...plugins, ...(log ? [arrayStore(log)] : [])],
    { cwd, trusted: settings.trusted, interactive: answer !== undefined },
  )
  const events = collectEvents(session)
  const asked = []
  session.on(event => {
    if (event.type !== 'approval.requested') return
    asked.push(event.call)
    const decision = answer(event.call)
    const feedback = decision === 'redirect' ? 'No.' : undefined
    return session.call('approval.respond', { id: event.id, decision, feedback })
  })
  return {
    cwd,
    session,
    model,
    events,
    asked,
    send(text, ...replies) {
      model.add(...replies, 'Done.')
      return session.send(text)
    },
    statuses: () => resultsOf(session).map(({ status }) => status),
    results: () => resultsOf(session).map(textOf),
    system: () => model.requests.at(-1).system.join('\n'),
    history: () => JSON.stringify(model.requests.at(-1).messages),
    told: code => events.filter(event => event.code === code).map(({ message }) => message),
  }
}

/** A plugin that keeps a session's service as its own `service`. */
export function holding(key) {
  const plugin = {
    name: 'holder',
    needs: [key],
    apply({ use }) {
      plugin.service = use(key)
    },
  }
  return plugin
}
