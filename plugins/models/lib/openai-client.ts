import { OpenAI } from 'openai'
import { Stream } from 'openai/core/streaming'
import type { Endpoint } from './address.ts'
import { clientOptions, type Sdk } from './sdk.ts'

class Client extends OpenAI {
  constructor(endpoint: Endpoint) {
    super({
      ...clientOptions(endpoint),
      adminAPIKey: null,
      organization: null,
      project: null,
      webhookSecret: null,
    })
    // No option keeps the SDK from filling these in from OPENAI_CUSTOM_HEADERS.
    this._options.defaultHeaders = undefined
  }
}

/** The OpenAI SDK with nothing of the host's. Import this file on first use only. */
export function openAiSdk<Event>(endpoint: Endpoint, path: string): Sdk<Event> {
  const client = new Client(endpoint)
  return {
    client,
    path,
    events: response => Stream.fromSSEResponse<Event>(response, new AbortController(), client),
  }
}
