import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { protocols } from '../model/protocols.mjs'
import { deltasOf } from '../model/work.mjs'

/** For each kind of task, the call of a step. */
const calls = {
  Read: step => ['Read', { file_path: `file-${((step - 1) % 10) + 1}.txt` }],
  Delegate: step => [
    'Agent',
    { description: `Task ${step}`, prompt: 'Read 3 files.', subagent_type: 'Explore' },
  ],
}

/**
 * A model that answers at once, and whose history may be replaced. `Read N files` has it read one
 * file a step before its last reply, and `Delegate N tasks` start one sub-agent a step, which reads
 * three. A request with no tools gets a summary. It reports `tokens`, or else the request's size.
 */
export async function startModel(tokens) {
  let requests = 0
  const server = createServer(async (request, response) => {
    const { messages, tools = [] } = await json(request)
    const frames = protocols.anthropic.frames({
      tag: `r${++requests}`,
      ...(tools.length > 0 ? stepAfter(messages, requests) : { deltas: deltasOf(0) }),
      tokens: tokens ?? request.headers['content-length'] >> 2,
    })
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(frames.join(''))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close() {
      server.close()
      server.closeAllConnections()
    },
  }
}

function stepAfter(messages, number) {
  let step = 1
  for (const { role, content } of messages.toReversed()) {
    if (role === 'assistant') step++
    const task =
      role === 'user' && /(Read|Delegate) (\d+) (files|tasks)\./.exec(JSON.stringify(content))
    if (!task) continue
    const [name, input] = calls[task[1]](step)
    const call = step <= task[2] && { id: `call_r${number}`, name, json: JSON.stringify(input) }
    return { deltas: deltasOf(step), call }
  }
  return { deltas: deltasOf(0) }
}
