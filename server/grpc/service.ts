import { createContextKey, type HandlerContext, type ServiceImpl } from '@connectrpc/connect'
import type { Json, JsonObject } from 'taploop'
import type { Api, Caller, SendResult, SessionListing, SessionState } from '../types.ts'
import type { Taploop } from './generated/taploop/v1/taploop_pb.ts'
import { eventMessages, parseField, sendMessage, sessionMessage, whole } from './messages.ts'
import { grpcError } from './status.ts'

/** The handler sets it for every call, so the default is never read. */
export const CALLER = createContextKey<Caller>(undefined as never)

/** Each RPC, as the request of the Api that has the same name. */
export function service(api: Api): ServiceImpl<typeof Taploop> {
  function unary<Request, Result, Response>(
    params: (request: Request) => JsonObject,
    response: (result: Result, request: Request) => Response,
  ): (request: Request, context: HandlerContext) => Promise<Response> {
    return async (request, { values, method, signal }) => {
      try {
        const given = present(params(request))
        const result = await api.request(values.get(CALLER), method.localName, given, signal)
        return response(result as Result, request)
      } catch (error) {
        signal.throwIfAborted()
        throw grpcError(error)
      }
    }
  }

  return {
    openSession: unary(
      ({ id, cwd, interactive, trusted }) => ({ id, cwd, interactive, trusted }),
      (opened: SessionState & { token: string }) => ({
        session: sessionMessage(opened),
        token: opened.token,
      }),
    ),
    listSessions: unary(nothing, ({ sessions }: { sessions: SessionListing[] }) => ({
      sessions: sessions.map(row => ({ ...row, updated: whole(row.updated) })),
    })),
    getSession: unary(
      ({ sessionId }) => ({ sessionId }),
      (state: SessionState & { messages: Json }, { withoutMessages }) => ({
        session: sessionMessage(state),
        messagesJson: withoutMessages ? '' : JSON.stringify(state.messages),
      }),
    ),
    send: unary(
      ({ sessionId, requestId, input, optionsJson, abort }) => ({
        sessionId,
        requestId,
        input: input.case === 'contentJson' ? parseField('content_json', input.value) : input.value,
        options: parseField('options_json', optionsJson),
        abort: abort || undefined,
      }),
      (result: SendResult) => sendMessage(result),
    ),
    interrupt: unary(({ sessionId, requestId }) => ({ sessionId, requestId }), nothing),
    call: unary(
      ({ sessionId, action, argsJson, requestId }) => ({
        sessionId,
        action,
        args: parseField('args_json', argsJson),
        requestId,
      }),
      (result: Json) => ({ resultJson: JSON.stringify(result) }),
    ),
    closeSession: unary(({ sessionId }) => ({ sessionId }), nothing),
    deleteSession: unary(({ sessionId }) => ({ sessionId }), nothing),

    async *events({ sessionId, after }, { values, signal }) {
      const params = { sessionId, ...(after !== undefined && { after: Number(after) }) }
      const responses = eventMessages()
      const batches = api.events(values.get(CALLER), params, signal)[Symbol.asyncIterator]()
      // A write that waits for room never ends if the call is cancelled, so this loop would not.
      signal.addEventListener('abort', () => void batches.return?.().catch(() => {}))
      try {
        for (let next = await batches.next(); !next.done; next = await batches.next())
          yield* responses(next.value)
      } catch (error) {
        throw grpcError(error)
      }
      // A deadline that has passed is not a stream's natural end.
      signal.throwIfAborted()
    },
  }
}

const nothing = (): Record<string, never> => ({})

function present(params: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(params).filter(([, value]) => value !== undefined))
}
