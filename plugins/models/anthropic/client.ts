import type { Anthropic } from '@anthropic-ai/sdk'
import type { JsonObject, Prompt } from 'taploop'
import type { Endpoint, ModelClient, Send } from 'taploop/kit/models'
import {
  asksSearch,
  clientFor,
  outputLimit,
  parseJson,
  refusalError,
  Transcript,
} from 'taploop/kit/models'
import { versionHeader } from './describe.ts'
import { MessageAssembler } from './reply.ts'
import { bodyOf, messagesFormat } from './request.ts'
import { stylesFor, thinkingFields } from './thinking.ts'

/** The current version of the API refuses every setting for sampling, and this one takes them. */
const samplingVersionHeader = { 'anthropic-version': '2023-06-01' }

/** The later versions filter results by running code, which not every model or cloud can. */
const searchTool = { type: 'web_search_20250305', name: 'web_search', max_uses: 5 }

function setsSampling({ temperature, providerFields }: Prompt, { quirks }: Endpoint): boolean {
  const body: JsonObject = { ...quirks?.body, ...providerFields }
  return (temperature ?? body.temperature ?? body.top_p ?? body.top_k) !== undefined
}

/** Answers one model's requests. Its dialect is the index of a style of thinking. */
export function connect(endpoint: Endpoint, send: Send): ModelClient {
  const { effort } = endpoint
  const transcript = new Transcript(endpoint, messagesFormat(endpoint))
  const styles = stylesFor(endpoint)
  return clientFor<Anthropic.RawMessageStreamEvent, number>(endpoint, send, {
    path: '/v1/messages',
    headers: request => (setsSampling(request, endpoint) ? samplingVersionHeader : versionHeader),
    dialect: 0,
    write(request, index) {
      const encoded = transcript.encode(request)
      const max_tokens = outputLimit(request, endpoint) ?? 32_000
      const thinking = thinkingFields(styles[index], effort, max_tokens)
      const search = asksSearch(request, endpoint) && { tools: [searchTool] }
      const body = bodyOf(encoded, request, endpoint, { max_tokens, ...thinking, ...search })
      const effortRefused = effort && index === styles.length
      return { body, origin: { ...encoded.origin, ...(effortRefused && { effortRefused }) } }
    },
    eventIn({ event, data }) {
      if (event === 'error') throw refusalError({ body: parseJson(data) ?? data }, endpoint)
      return event && event !== 'ping' && data ? JSON.parse(data) : undefined
    },
    assembler: request => new MessageAssembler(asksSearch(request, endpoint)),
    adapted(index, { objection }) {
      const asked = Object.keys(thinkingFields(styles[index], effort, Infinity)).length > 0
      return objection === 'effort' && asked ? index + 1 : undefined
    },
  })
}
