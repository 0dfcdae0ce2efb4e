import type { Endpoint, ModelClient, Send } from 'taploop/kit/models'
import { asksSearch, clientFor, openaiEvent, Transcript } from 'taploop/kit/models'
import { reasoningFields, reasoningOptions, reducedOptions } from './reasoning.ts'
import { ItemAssembler } from './reply.ts'
import { bodyWriter, responsesFormat } from './request.ts'

/** The models that have custom tools, whose input is free text. */
const hasCustomTools = /(?:^|\/)gpt-[5-9]/
const refusesCustom =
  /\bcustom\b|custom_tool|grammar|\blark\b|tools\W{1,2}\d+\W{1,2}(?:type|format)\b|tool type/i

const searchFields = {
  tools: [{ type: 'web_search' }],
  max_tool_calls: 5,
  include: ['web_search_call.action.sources'],
}

/** Answers one model's requests. Its dialect is what it asks for about reasoning and tools. */
export function connect(endpoint: Endpoint, send: Send): ModelClient {
  const plain = new Transcript(endpoint, responsesFormat(false))
  const custom = new Transcript(endpoint, responsesFormat(true))
  const bodyOf = bodyWriter(endpoint)
  const wanted = endpoint.effort ?? 'none'
  return clientFor(endpoint, send, {
    path: '/responses',
    dialect: {
      ...reasoningOptions(endpoint.effort),
      freeform: hasCustomTools.test(endpoint.model),
    },
    write(request, options) {
      const encoded = (options.freeform ? custom : plain).encode(request)
      const search = asksSearch(request, endpoint) && searchFields
      const body = bodyOf(encoded, request, { ...reasoningFields(options), ...search })
      const effortRefused = !options.effort && wanted !== 'none'
      return { body, origin: { ...encoded.origin, ...(effortRefused && { effortRefused }) } }
    },
    eventIn: message => openaiEvent(message, endpoint),
    assembler: request => new ItemAssembler(endpoint, asksSearch(request, endpoint)),
    adapted(options, { code, status, message }) {
      if (code !== 'bad_request' || !status) return undefined
      if (options.freeform && refusesCustom.test(message)) return { ...options, freeform: false }
      const reduced = reducedOptions(options, wanted, message)
      return reduced && { ...options, ...reduced }
    },
  })
}
