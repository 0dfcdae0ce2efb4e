import { abortable, type Json, type JsonObject, TaploopError } from 'taploop'
import { asTenant, yieldThread } from 'taploop/kit'
import { Body, checkSize } from './api/body.ts'
import { smallBytes } from './api/byte-pool.ts'
import type { Credentials } from './api/credentials.ts'
import { type Admitted, checkRequest, methods, unknownMethod } from './api/methods.ts'
import type { Held, Quotas } from './api/quotas.ts'
import { memoryOf, sizeOfValue } from './json/size.ts'
import { isAboutWaits } from './local/waits.ts'
import { type Log, shownError } from './log.ts'
import type { Metrics } from './metrics.ts'
import { limitsOf, maxRequestBytes } from './tenants/limits.ts'
import type { Api, Caller, SessionHost, TenantLimits } from './types.ts'

/** What the Api stands on. */
export interface ApiParts {
  readonly host: SessionHost
  readonly credentials: Credentials
  readonly quotas: Quotas
  readonly metrics: Metrics
  readonly log: Log
  readonly tokenMs: number
}

/** What a request that waits, or an answer, costs beside its JSON. */
const overheadBytes = 4096
/** A batch of events up to this size is not worth a pass of the event loop. */
const quickBytes = 8192

/** What a request is counted against. */
interface Counted {
  readonly limits: TenantLimits
  readonly kind: Held
}

/** One request or stream, from its arrival to its line in the log. */
interface RequestTrace {
  /** Aborted when the client stops waiting, or its credential ends. */
  readonly signal: AbortSignal
  /** Checks the request, hands it to `start`, and keeps nothing of its params. */
  admit<Started>(
    body: Body,
    start: (admitted: Admitted, params: never) => Started,
  ): Promise<{ readonly started: Started } & Pick<Admitted, 'wait'> & Counted>
  /** Notes a failure, and gives what the client may see of it. */
  failed(error: unknown): TaploopError
  end(): void
}

/** Checks who is asking, what for and how much, and only then asks the host. */
export function createApi(parts: ApiParts): Api {
  const { host, credentials, quotas, metrics, log, tokenMs } = parts

  const shown = (error: unknown): TaploopError => shownError(error, log, 'request.crashed')

  function withRoom({ tenant }: Caller, limits: TenantLimits, name: Held | 'large requests') {
    const pool = quotas.pool(tenant, limits, name)
    if (pool.hasRoom) return pool
    const cause = 'requests that wait, or answers that are unread'
    throw new TaploopError('rate_limited', `${bytesReached(limits, cause)} Try again shortly.`)
  }

  /** Counts an answer until it is sent. Throws if it is large, and there is no room to keep it. */
  function keep(
    { tenant }: Caller,
    { limits, kind, isRepeatable }: Counted & { readonly isRepeatable: boolean },
    answer: unknown,
    sent: Promise<unknown>,
  ): void {
    const bytes = weigh(answer, limits.bytesInFlight)
    const pool = quotas.pool(tenant, limits, bytes > smallBytes ? 'large answers' : kind)
    if (bytes > smallBytes && !pool.hasRoom) {
      const cause = bytesReached(limits, 'answers that are unread')
      throw isRepeatable
        ? new TaploopError('unavailable', `${cause} Try again shortly.`)
        : new TaploopError(
            'answer_expired',
            `${cause} This request has run, and its answer is lost.`,
          )
    }
    const release = pool.add(bytes + overheadBytes)
    sent.then(release, release)
  }

  async function respond(
    caller: Caller,
    name: string,
    body: Body,
    signal?: AbortSignal,
    sent?: Promise<unknown>,
  ): Promise<Json> {
    const request = trace(caller, name, signal)
    try {
      const { started, wait, ...counted } = await request.admit(body, (admitted, params) => {
        const answer = methods[name]?.run?.(admitted, params)
        if (answer) return { answer, isRepeatable: name !== 'call' || 'requestId' in params }
        const message = `${name} is a stream, and cannot be called as a single request.`
        throw new TaploopError('invalid_request', message)
      })
      // The host may have the params for longer than the client waits.
      const answer = await abortable(started.answer.finally(wait.taken), request.signal)
      if (sent) keep(caller, { ...counted, ...started }, answer, sent)
      return answer as Json
    } catch (error) {
      throw request.failed(error)
    } finally {
      request.end()
    }
  }

  function trace(caller: Caller, name: string, given: AbortSignal | undefined): RequestTrace {
    const method = Object.hasOwn(methods, name) ? name : 'unknown'
    const started = performance.now()
    const controller = new AbortController()
    const cancel = (): void =>
      controller.abort(new TaploopError('cancelled', 'The client stopped waiting.'))
    if (given?.aborted) cancel()
    given?.addEventListener('abort', cancel)
    // Before the key is looked up, so that no revocation falls between the two.
    const stopWatching = credentials.watch(caller, reason => controller.abort(reason))
    let release: (() => void) | undefined
    let taken: (() => void) | undefined
    let sessionId: string | undefined
    let outcome = 'ok'
    return {
      signal: controller.signal,
      async admit(body, start) {
        try {
          const { tenant, key } = await credentials.standing(caller)
          const limits = limitsOf(tenant)
          quotas.pace(tenant.name, limits)
          if (method === 'unknown') throw unknownMethod()
          checkSize(body.size, limits)
          const bytes = memoryOf(body.size)
          const large = bytes > smallBytes && withRoom(caller, limits, 'large requests')
          if (large) {
            taken = large.add(bytes)
            await yieldThread(tenant.name)
          }
          const params = body.parse()
          const session = checkRequest(caller, method, params)
          const kind = kindOf(method, params)
          sessionId = session.sessionId
          release = quotas.hold(tenant.name, limits, kind)
          taken ??= withRoom(caller, limits, kind).add(bytes + overheadBytes)
          const wait = { signal: controller.signal, taken }
          const admitted = { host, tenant, key, tokenMs, session, wait }
          return { started: start(admitted, params as never), wait, limits, kind }
        } catch (error) {
          taken?.()
          throw error
        } finally {
          body.release()
        }
      },
      failed(error) {
        const failure = shown(error)
        outcome = failure.code
        return failure
      },
      end() {
        given?.removeEventListener('abort', cancel)
        stopWatching()
        release?.()
        const ms = performance.now() - started
        metrics.answered(method, outcome, ms)
        // Or a client could fill the log as fast as it can send.
        if (outcome === 'rate_limited') return
        const { tenant, keyId } = caller
        log('info', 'request', { tenant, keyId, method, sessionId, outcome, ms: Math.round(ms) })
      },
    }
  }

  return {
    maxRequestBytes,

    async authenticate(credential, from) {
      const started = performance.now()
      let outcome = 'ok'
      try {
        return await credentials.authenticate(credential, from)
      } catch (error) {
        const failure = shown(error)
        outcome = failure.code
        throw failure
      } finally {
        metrics.answered('login', outcome, performance.now() - started)
      }
    },

    // Not async, since a function that waits keeps its arguments.
    request: (caller, name, params, signal, sent) =>
      asTenant(caller.tenant, () => respond(caller, name, Body.of(params), signal, sent)),

    arriving: ({ tenant, limits }) => quotas.pool(tenant, limits, 'arriving').open(),

    async *events(caller, params, signal) {
      const stream = trace(caller, 'events', signal)
      const batch = quotas.pool(caller.tenant, caller.limits, 'large events').open()
      const reserve = async (bytes: number): Promise<void> => {
        stream.signal.throwIfAborted()
        if (bytes > smallBytes) await batch.take(bytes)
        if (bytes > quickBytes) await yieldThread(caller.tenant)
        stream.signal.throwIfAborted()
      }
      stream.signal.addEventListener('abort', batch.release)
      try {
        const { started } = await asTenant(caller.tenant, () =>
          stream.admit(Body.of(params), ({ session, wait }, { after }: { after?: number }) => {
            const batches = host.events(session, after, stream.signal, reserve)
            // Pulled at once, so that it keeps its place among its connection's requests.
            const iterator = batches[Symbol.asyncIterator]()
            return { iterator, first: iterator.next().finally(wait.taken) }
          }),
        )
        try {
          for (let next = await started.first; !next.done; next = await started.iterator.next()) {
            await quotas.paceBatch(caller.tenant)
            stream.signal.throwIfAborted()
            metrics.eventsSent(next.value.length)
            yield next.value
            batch.release()
          }
        } finally {
          await started.iterator.return?.()
        }
        stream.signal.throwIfAborted()
      } catch (error) {
        if (!signal.aborted) throw stream.failed(error)
      } finally {
        batch.release()
        stream.end()
      }
    },

    connect(caller, ended) {
      const release = quotas.hold(caller.tenant, caller.limits, 'connections')
      const stopWatching = credentials.watch(caller, ended)
      void credentials.review(caller.keyId)
      return () => {
        stopWatching()
        release()
      }
    },
  }
}

function bytesReached({ bytesInFlight }: TenantLimits, cause: string): string {
  return `The limit bytesInFlight (${bytesInFlight}) is reached by ${cause}.`
}

function weigh(answer: unknown, maxBytes: number): number {
  try {
    return memoryOf(sizeOfValue(answer, Math.max(maxBytes, smallBytes)))
  } catch {
    throw new TaploopError('internal', 'The answer is not JSON.')
  }
}

function kindOf(method: string, params: JsonObject): Held {
  if (method === 'events') return 'streams'
  if (method === 'send') return 'sends'
  const endsWait = method === 'interrupt' || (method === 'call' && isAboutWaits(params.action))
  return endsWait ? 'answers' : 'requests'
}
