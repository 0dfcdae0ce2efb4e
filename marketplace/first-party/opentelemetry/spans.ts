import type { Attributes, Context } from '@opentelemetry/api'
import { type Call, type Delta, errorInfo, type SessionContext, textOf } from 'taploop'
import { type ModelInfo, Models, redact } from 'taploop/plugins'
import { encoded, finishReasonOf, promptContent, replyContent } from './content.ts'
import type { Instruments } from './instruments.ts'
import { SpanKind } from './libraries.ts'
import { Operation } from './operation.ts'

/** Gives a session a span for each turn, with one inside it for each model request and call. */
export function tapSpans(
  { hooks, session, optional, agent: main }: SessionContext,
  instruments: Instruments,
  captureContent: boolean,
): void {
  const { tracer } = instruments
  const conversation = { 'gen_ai.conversation.id': session.id }
  const turns = new Map<string, Operation>()
  const calls = new Map<string, Operation>()
  /** For each sub-agent, the call that started it. */
  const origins = new Map<string, Context | undefined>()

  const beginCall = (agentId: string, { id, name, input }: Call): Operation =>
    new Operation(tracer, {
      name: `execute_tool ${name}`,
      parent: turns.get(agentId)?.context,
      labels: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name },
      attributes: {
        ...{ ...conversation, 'gen_ai.tool.call.id': id, 'gen_ai.tool.type': 'function' },
        'gen_ai.tool.call.arguments': captureContent ? encoded(input) : undefined,
      },
    })

  hooks.turn.tap({ name: 'span', stage: 'observe' }, (next, { id, parentId, traits }) => () => {
    const name = traits.agentType ?? (parentId ? 'subagent' : 'main')
    const turn = new Operation(tracer, {
      name: `invoke_agent ${name}`,
      parent: origins.get(id) ?? turns.get(parentId ?? '')?.context,
      labels: { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': name },
      attributes: conversation,
    })
    turns.set(id, turn)
    return turn.around(next)
  })

  // Outside `retry`: by the conventions, one span covers all attempts.
  hooks.model.tap({ name: 'span', stage: 'observe' }, (next, agent) => async request => {
    const model = optional(Models)?.get(request.model)
    const chat = new Operation(tracer, {
      name: model ? `chat ${model.model}` : 'chat',
      kind: SpanKind.CLIENT,
      parent: turns.get(agent.id)?.context,
      labels: modelLabels(model),
      attributes: {
        ...{ ...conversation, 'taploop.request.purpose': request.purpose },
        'gen_ai.request.max_tokens': request.maxOutputTokens,
        ...(captureContent && promptContent(request)),
      },
    })
    let firstChunk: number | undefined
    const onDelta = (delta: Delta): void => {
      if (delta.type !== 'reset') firstChunk ??= chat.seconds
      request.onDelta(delta)
    }
    try {
      const reply = await chat.around(() => next({ ...request, onDelta }))
      const answered = reply.origin?.model
      if (typeof answered === 'string') chat.labels['gen_ai.response.model'] = answered
      if (firstChunk !== undefined) instruments.firstChunks.record(firstChunk, { ...chat.labels })
      chat.span.setAttributes({
        'gen_ai.response.finish_reasons': [finishReasonOf(reply)],
        ...(firstChunk !== undefined && {
          'gen_ai.request.stream': true,
          'gen_ai.response.time_to_first_chunk': firstChunk,
        }),
        ...(reply.usage && instruments.count(reply.usage, chat.labels)),
        ...(captureContent && replyContent(reply)),
      })
      chat.end(instruments.requests)
      return reply
    } catch (error) {
      chat.end(instruments.requests, request.signal.aborted ? 'cancelled' : errorInfo(error).code)
      throw error
    }
  })

  hooks.tool.tap({ name: 'span', stage: 'enter' }, (next, agent) => call => {
    const operation = beginCall(agent.id, captureContent ? redact(main, call) : call)
    calls.set(`${agent.id} ${call.id}`, operation)
    return operation.around(() => next(call))
  })

  // These events come even if a tool hangs, and they hold a result as it is after any redaction.
  hooks.event.tap('spans', event => {
    const { type, agentId } = event
    if (type === 'subagent.started')
      origins.set(agentId, calls.get(`main ${event.callId}`)?.context)
    if (type === 'subagent.ended') origins.delete(agentId)
    if (type === 'tool.ended') {
      const { call, result } = event
      const key = `${agentId} ${call.id}`
      const operation = calls.get(key) ?? beginCall(agentId, call)
      if (captureContent && result.status === 'ok')
        operation.span.setAttribute('gen_ai.tool.call.result', encoded(textOf(result)))
      // A call that never ran has no duration, and its name may be one that the model made up.
      const durations = calls.delete(key) ? instruments.tools : undefined
      operation.end(durations, result.status === 'ok' ? undefined : result.status)
    }
    if (type === 'turn.ended') {
      const turn = turns.get(agentId)
      turns.delete(agentId)
      turn?.span.setAttribute('taploop.turn.status', event.status)
      turn?.end(instruments.turns, event.error?.code)
    }
  })
}

function modelLabels(model: ModelInfo | undefined): Attributes {
  const provider = model?.provider ?? 'unknown'
  const url = model?.baseUrl ? new URL(model.baseUrl) : undefined
  return {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': provider === 'gemini' ? 'gcp.gemini' : provider,
    'gen_ai.request.model': model?.model,
    'server.address': url?.hostname,
    'server.port': url && Number(url.port || (url.protocol === 'http:' ? 80 : 443)),
  }
}
