// For each protocol: the frames of a reply, and where a request has its prompt and its history.
import { model } from './work.mjs'

export const named = event => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`
const textOf = content =>
  typeof content === 'string' ? content : (content ?? []).map(part => part.text ?? '').join('')
const textsOf = (messages, ...roles) =>
  messages.filter(({ role }) => roles.includes(role)).map(({ content }) => textOf(content))
const outputTokens = 60

const anthropic = {
  path: '/v1/messages',
  promptOf: ({ system, tools }) => ({ system: textOf(system), tools }),
  historyOf: ({ messages }) => ({
    replies: textsOf(messages, 'assistant'),
    results: messages
      .flatMap(message => message.content)
      .filter(block => block.type === 'tool_result')
      .map(block => textOf(block.content)),
  }),
  frames({ tag, deltas, call, tokens }) {
    const block = (index, content_block, deltas) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map(delta => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]
    const usage = { input_tokens: tokens, output_tokens: 1 }
    const message = { id: `msg_${tag}`, type: 'message', role: 'assistant', model: model.id }
    const texts = deltas.map(text => ({ type: 'text_delta', text }))
    const use = call && { type: 'tool_use', id: call.id, name: call.name, input: {} }
    return [
      { type: 'message_start', message: { ...message, content: [], stop_reason: null, usage } },
      ...block(0, { type: 'text', text: '' }, texts),
      ...(call ? block(1, use, [{ type: 'input_json_delta', partial_json: call.json }]) : []),
      {
        type: 'message_delta',
        delta: { stop_reason: call ? 'tool_use' : 'end_turn', stop_sequence: null },
        usage: { output_tokens: outputTokens },
      },
      { type: 'message_stop' },
    ].map(named)
  },
}

const responses = {
  path: '/v1/responses',
  promptOf: ({ instructions = '', input, tools }) => ({
    system: instructions + textsOf(input, 'system', 'developer').join(''),
    tools,
  }),
  historyOf: ({ input }) => ({
    replies: textsOf(input, 'assistant'),
    results: input.filter(item => item.type === 'function_call_output').map(i => textOf(i.output)),
  }),
  frames({ tag, deltas, call, tokens }) {
    const output = []
    const item = (head, empty, full, events) => {
      const output_index = output.push({ ...head, ...full, status: 'completed' }) - 1
      const opened = { ...head, ...empty, status: 'in_progress' }
      return [
        { type: 'response.output_item.added', output_index, item: opened },
        ...events.map(event => ({ ...event, item_id: head.id, output_index })),
        { type: 'response.output_item.done', output_index, item: output[output_index] },
      ]
    }
    const part = { type: 'output_text', text: deltas.join(''), annotations: [] }
    const said = item(
      { type: 'message', id: `msg_${tag}`, role: 'assistant' },
      { content: [] },
      { content: [part] },
      [
        { type: 'response.content_part.added', content_index: 0, part: { ...part, text: '' } },
        ...deltas.map(delta => ({ type: 'response.output_text.delta', content_index: 0, delta })),
        { type: 'response.output_text.done', content_index: 0, text: part.text },
      ],
    )
    const called =
      call &&
      item(
        { type: 'function_call', id: `fc_${tag}`, call_id: call.id, name: call.name },
        { arguments: '' },
        { arguments: call.json },
        [{ type: 'response.function_call_arguments.delta', delta: call.json }],
      )
    const head = { id: `resp_${tag}`, object: 'response', model: model.id }
    const total_tokens = tokens + outputTokens
    const usage = { input_tokens: tokens, output_tokens: outputTokens, total_tokens }
    return [
      { type: 'response.created', response: { ...head, status: 'in_progress', output: [] } },
      ...said,
      ...(called ?? []),
      { type: 'response.completed', response: { ...head, status: 'completed', output, usage } },
    ].map((event, sequence_number) => named({ ...event, sequence_number }))
  },
}

const chat = {
  path: '/v1/chat/completions',
  promptOf: ({ messages, tools }) => ({
    system: textsOf(messages, 'system', 'developer').join(''),
    tools,
  }),
  historyOf: ({ messages }) => ({
    replies: textsOf(messages, 'assistant'),
    results: textsOf(messages, 'tool'),
  }),
  frames({ tag, deltas, call, tokens }) {
    const head = { id: `chatcmpl-${tag}`, object: 'chat.completion.chunk', model: model.id }
    const chunk = (delta, finish_reason = null) => ({
      ...head,
      choices: [{ index: 0, delta, finish_reason }],
    })
    const pieces = call && [
      { index: 0, id: call.id, type: 'function', function: { name: call.name, arguments: '' } },
      { index: 0, function: { arguments: call.json } },
    ]
    const total_tokens = tokens + outputTokens
    const usage = { prompt_tokens: tokens, completion_tokens: outputTokens, total_tokens }
    const events = [
      chunk({ role: 'assistant' }),
      ...deltas.map(content => chunk({ content })),
      ...(pieces ?? []).map(piece => chunk({ tool_calls: [piece] })),
      chunk({}, call ? 'tool_calls' : 'stop'),
      { ...head, choices: [], usage },
    ]
    return [...events.map(event => `data: ${JSON.stringify(event)}\n\n`), 'data: [DONE]\n\n']
  },
}

export const protocols = { anthropic, openai: responses, 'openai-compatible': chat }
