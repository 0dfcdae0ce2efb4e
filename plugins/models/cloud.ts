// What the add-ons for clouds share. A maker's SDK addresses, signs and frames each request, which
// a built-in adapter writes and reads.
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { abortable, type JsonObject, messageOf, TaploopError } from 'taploop'
import { type Configurable, configurable, type ModelSettings, type Outgoing } from 'taploop/kit'
import {
  bareUrl,
  clouds,
  cloudUrl,
  type Endpoint,
  ModelError,
  modelAdapter,
  protocolOf,
  type Send,
  withoutKeyLikes,
} from 'taploop/kit/models'

/** Options of a cloud's add-on. */
export interface CloudOptions<Credentials> {
  /** For models without an `apiKey`. With `default`, the maker's SDK finds this machine's own. */
  readonly credentials?: 'default' | Credentials
  /** The folder whose `node_modules` has the SDK. Default: the add-on's own. */
  readonly runtime?: string
}

/** What is used of a client of Anthropic's or OpenAI's SDKs. */
export interface SdkClient {
  post(path: string, options: object): { asResponse(): Promise<Response> }
}

/** The class of such a client. */
export type SdkClass = new (options: object) => SdkClient

/** How one provider is reached. */
export interface CloudRoute<Credentials> {
  /** The base URL that the SDK needs, for one as people copy it. */
  address?(given: URL): URL
  /** What the cloud calls the version 2023-06-01 of Anthropic's API. */
  readonly olderVersion?: string
  /** `common` has the options that every client must be given. */
  client(given: {
    readonly model: Endpoint
    readonly common: object
    /** Absent where the SDK is to find them, or the model has a key. */
    readonly credentials: Credentials | undefined
    /** Goes through the model's proxy, or else the host's. */
    readonly fetch: typeof globalThis.fetch
    load<Exports>(name: string): Exports
  }): SdkClient
}

/** A plugin that serves these providers. `from` is the URL of the add-on's own file. */
export function cloudAdapter<Credentials>(
  name: string,
  from: string,
  routes: Readonly<Record<string, CloudRoute<Credentials>>>,
): Configurable<CloudOptions<Credentials>> {
  return configurable<CloudOptions<Credentials>>({
    name,
    // A maker's credentials are an object or a function.
    properties: {
      credentials: { anyOf: [{ enum: ['default'] }, { not: { type: 'string' } }] },
      runtime: { type: 'string', minLength: 1 },
    },
    create({ credentials: given, runtime }) {
      const load = loaderFor(name, runtime ? join(runtime, 'index.js') : from)
      const adapters = Object.entries(routes).map(([provider, route]) =>
        modelAdapter({
          provider,
          async connect(settings, fetch) {
            if (!settings.apiKey && !given)
              throw new ModelError(
                'missing_key',
                `There are no credentials for ${provider}. Set the model's apiKey, or the option credentials of "${name}".`,
              )
            const model = located(settings, route)
            const credentials = given === 'default' || model.apiKey ? undefined : given
            const common = commonOptions(model, fetch)
            const make = () => route.client({ model, common, credentials, fetch, load })
            const { connect } = await (protocolOf(provider) === 'openai'
              ? import('./openai/client.ts')
              : import('./anthropic/client.ts'))
            return connect(model, sendBy(make, model, route.olderVersion))
          },
        }),
      )
      return {
        provides: adapters.flatMap(adapter => adapter.provides ?? []),
        uses: adapters[0]?.uses,
        setup: context => Promise.all(adapters.map(adapter => adapter.setup?.(context))),
      }
    },
  })
}

function loaderFor(addOn: string, from: string): <Exports>(name: string) => Exports {
  return name => {
    try {
      return createRequire(from)(name)
    } catch (error) {
      const message = `Could not load ${name}. Install taploop-${addOn} with its dependencies. ${messageOf(error)}`
      throw new ModelError('adapter_failed', message)
    }
  }
}

function located(settings: ModelSettings, { address }: CloudRoute<never>): Endpoint {
  const { provider, region } = settings
  const url = cloudUrl(settings)
  const lacking = clouds.get(provider)?.urlIn ? !region && 'region' : !url && 'baseUrl'
  if (lacking || !url)
    throw new TaploopError('invalid_options', `A model at ${provider} needs a ${lacking}.`)
  return { ...settings, baseUrl: address?.(new URL(url)).href ?? url }
}

/** Carries a refusal or a network's error out through an SDK, which would reword it. */
class Outcome extends Error {
  readonly result: Response | Error

  constructor(result: Response | Error) {
    super('The request failed.')
    this.result = result
  }
}

function commonOptions({ baseUrl }: Endpoint, fetch: typeof globalThis.fetch): object {
  return {
    baseURL: bareUrl(baseUrl),
    // Retries and time limits belong to `retry`.
    maxRetries: 0,
    timeout: 2 ** 31 - 1,
    logLevel: 'off',
    openTelemetry: false,
    async fetch(url: string, init: RequestInit): Promise<Response> {
      const result: Response | Error = await fetch(url, init).catch(error => error)
      if (result instanceof Response && result.ok) return result
      throw new Outcome(result)
    },
  }
}

function sendBy(make: () => SdkClient, model: Endpoint, olderVersion?: string): Send {
  const base = bareUrl(model.baseUrl)
  let client: SdkClient | undefined

  async function attempt({ url, headers, body, signal }: Outgoing): Promise<Response> {
    // The SDK puts the key where its cloud wants it.
    const sent = { ...headers }
    if (sent.authorization === `Bearer ${model.apiKey}`) delete sent.authorization
    if (olderVersion && sent['anthropic-version'] === '2023-06-01')
      sent['anthropic-version'] = olderVersion
    try {
      client ??= make()
      const posted = client.post(bareUrl(url.href).slice(base.length), {
        query: Object.fromEntries(url.searchParams),
        body: JSON.parse(Buffer.concat(body).toString()) as JsonObject,
        headers: sent,
        middleware: [onlyHeaders(sent, model)],
        stream: true,
        signal,
      })
      return await (signal ? abortable(posted.asResponse(), signal) : posted.asResponse())
    } catch (error) {
      signal?.throwIfAborted()
      let root = error as Error
      while (root.cause instanceof Error) root = root.cause
      if (root instanceof Outcome && root.result instanceof Response) return root.result
      if (root instanceof Outcome) throw root.result
      client = undefined
      throw root instanceof ModelError ? root : signInError(root, model)
    }
  }

  return async outgoing => {
    let response = await attempt(outgoing)
    // A new client reads the credentials again, which a new sign-in may have replaced.
    if (!model.apiKey && [401, 403].includes(response.status)) {
      client = undefined
      await response.body?.cancel()
      response = await attempt(outgoing)
    }
    const { status, headers, body } = response
    return {
      status,
      headers: Object.fromEntries(headers),
      body: Readable.from(body ?? [], { objectMode: false }),
    }
  }
}

/** Anthropic's SDK adds the headers in ANTHROPIC_CUSTOM_HEADERS, which are for another server. */
function onlyHeaders(sent: Outgoing['headers'], { apiKey, provider }: Endpoint): object {
  const signsFirst = apiKey || provider === 'foundry'
  const isKept = ([name]: [string, string]): boolean =>
    name in sent || Boolean(signsFirst && /^(authorization|x-api-key)$/.test(name))
  return (request: { headers: Headers }, next: (request: object) => unknown) =>
    next({ ...request, headers: new Headers([...request.headers].filter(isKept)) })
}

function signInError(error: Error, { provider }: Endpoint): ModelError {
  const reason = withoutKeyLikes(messageOf(error))
  return new ModelError(
    'missing_key',
    `Could not sign in to ${provider}. Sign in with its own tools, or set an apiKey. Its SDK said: ${reason}`,
    { retryable: /ECONNRESET|ETIMEDOUT|EAI_AGAIN/.test(`${(error as { code?: unknown }).code}`) },
  )
}
