// A recording of pi as a stored session, which the real engine resumes and is asked to search.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'

const names = { bash: 'Bash', read: 'Read', edit: 'Edit', write: 'Write' }
const fields = { path: 'file_path', oldText: 'old_string', newText: 'new_string' }

/** The entries of a recording, not yet numbered. A call that never ran is left out. */
export function draftsOf(path, tag = '') {
  const lines = readFileSync(path, 'utf8').split('\n').filter(Boolean)
  const messages = lines.flatMap(line => JSON.parse(line).message ?? [])
  const results = new Map(messages.map(message => [message.toolCallId, message]))
  const texts = content =>
    (typeof content === 'string' ? [{ text: content }] : content).flatMap(({ text, thinking }) =>
      text || thinking ? { type: text ? 'text' : 'reasoning', text: text ?? thinking } : [],
    )
  return messages.flatMap(({ role, content }) => {
    if (role === 'user') return { type: 'message', message: { role, content: texts(content) } }
    if (role !== 'assistant') return []
    const ran = content.filter(({ type, id }) => type === 'toolCall' && results.has(id))
    const calls = ran.map(({ id, name, arguments: given }) => {
      const input = Object.entries(given).map(([key, value]) => [fields[key] ?? key, value])
      return { type: 'call', id: id + tag, name: names[name], input: Object.fromEntries(input) }
    })
    const reply = { role, content: [...texts(content), ...calls], stop: 'end' }
    const answers = ran.map(({ id }) => {
      const { isError, content } = results.get(id)
      const status = isError ? 'error' : 'ok'
      return { type: 'result', result: { callId: id + tag, status, content: texts(content) } }
    })
    return reply.content.length > 0 ? [{ type: 'message', message: reply }, ...answers] : []
  })
}

/** Stores these entries, all replaced by a compaction, and resumes that session with a way to call `Recall`. */
export async function resumed(drafts, { home: parent, project, plugins = [] }) {
  // The harness checks the logs in the home itself against what its own model was asked.
  const home = join(parent, 'recorded')
  const { createEngine, textOf } = await import('taploop')
  const { defaultPlugins, fileStore } = await import('taploop/plugins')
  const { call, resultsOf, scriptedModel } = await import('taploop/testing')
  const id = crypto.randomUUID()
  const log = await fileStore(home).open(id, project)
  let [seq, end] = [0, 0]
  const append = draft => log.append({ ...draft, seq: ++seq, time: 0, agentId: 'main' })
  for (const part of drafts) {
    for (const draft of part) {
      await append(draft)
      end += draft.message ? 1 + draft.message.content.some(({ type }) => type === 'call') : 0
    }
    await append({ type: 'splice', start: 0, end, messages: [], reason: 'compaction' })
    await append({ type: 'restored' })
    end = 0
  }
  await log.close()

  const model = scriptedModel()
  const engine = await createEngine({ plugins: [...defaultPlugins({ home }), model, ...plugins] })
  const session = await engine.openSession({ id, cwd: project })
  const failures = []
  session.on(({ code, message }) => code === 'embeddings_failed' && failures.push(message))
  return {
    close: () => engine.close(),
    /** The excerpts that a query gives, the best first. */
    async search(query) {
      model.add(call('Recall', { query }), 'Done.')
      await session.send('Go on.')
      const result = resultsOf(session).at(-1)
      assert.equal(result.status, 'ok', textOf(result))
      assert.deepEqual(failures, [])
      return textOf(result).split('\n<excerpt>\n').slice(1)
    },
  }
}
