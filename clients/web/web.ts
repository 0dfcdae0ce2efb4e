import type { IncomingMessage, ServerResponse } from 'node:http'
import { isAbsolute } from 'node:path'
import { errorInfo, type Json, type JsonObject, TaploopError } from 'taploop'
import { asTenant } from 'taploop/kit'
import { schemaProblem } from 'taploop/plugins'
import { hosting, logTo, type Route } from 'taploop/server'
import { serveAssets } from './assets.ts'
import { bodyOf, cookieOf, demandOwnPage, respond, sentOf } from './http.ts'
import { Logins, newCode, operatorAuthenticator, userAuthenticator } from './logins.ts'
import { type Methods, type Note, takes, text } from './methods.ts'
import { operatorMethods } from './operator.ts'
import { operatorKeys } from './operator-keys.ts'
import type { WebInterface, WebOptions } from './types.ts'
import { userMethods } from './user.ts'

/** One half of the interface. A login to one is nothing to the other. */
interface Realm {
  readonly logins: Logins
  readonly maxBytes: number
  methodsFor(response: ServerResponse): Methods
}

/** A user's page sends only a key, an id or a title this way. */
const userBytes = 8 * 1024
const loginSchema = takes({ secret: text })
const statuses: Readonly<Record<string, number>> = {
  unauthenticated: 401,
  access_denied: 403,
  unknown_method: 404,
  too_large: 413,
  rate_limited: 429,
  internal: 500,
  draining: 503,
}

/** Serves the page at `/` of a server, and what it asks for under `/web/`. */
export function webInterface(options: WebOptions): WebInterface {
  const { server, home } = options
  if (typeof home !== 'string' || !isAbsolute(home))
    throw new TaploopError(
      'invalid_options',
      '"home" must be the absolute path of the state folder.',
    )
  const log = logTo(options.log)
  const forOperator = operatorMethods(options)
  const realms: Readonly<Record<string, Realm>> = {
    user: {
      logins: new Logins(userAuthenticator(server)),
      maxBytes: userBytes,
      methodsFor: response => userMethods(server, sentOf(response)),
    },
    operator: {
      logins: new Logins(operatorAuthenticator(operatorKeys(home))),
      maxBytes: 64 * 1024,
      methodsFor: () => forOperator,
    },
  }

  async function answer(
    realm: string,
    name: string,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<unknown> {
    demandOwnPage(request)
    const { logins, methodsFor, maxBytes } = realms[realm] as Realm
    const cookie = cookieOf(response, realm)
    if (name === 'login') {
      const from = request.socket.remoteAddress ?? ''
      const args = await bodyOf(request, userBytes)
      const secret = String(checked(loginSchema, args).secret).trim()
      const value = await logins.begin(secret, from).catch(error => {
        if (error.code === 'unauthenticated') log('warning', 'web.login_failed', { realm, from })
        throw error
      })
      await logins.end(cookie.value)
      log('info', 'web.login', { realm, from, keyId: value.split('_')[1] })
      return cookie.set(value, logins.authenticator.loginMs)
    }
    if (name === 'logout') {
      await logins.end(cookie.value)
      return cookie.set('', 0)
    }

    const login = await logins.find(cookie.value)
    if (name === 'status') return login && { tenant: login.tenant }
    if (!login) throw new TaploopError('unauthenticated', 'Log in again.')
    const methods = methodsFor(response)
    const method = Object.hasOwn(methods, name) ? methods[name] : undefined
    if (!method) throw new TaploopError('unknown_method', 'There is no such method.')
    const args = await asTenant(login.tenant, () => bodyOf(request, maxBytes))
    const given = checked(method.schema, args)
    let about: Parameters<Note>[0] | undefined
    let outcome = 'ok'
    try {
      return await method.run(given as never, login, more => {
        about = { ...about, ...more }
      })
    } catch (error) {
      outcome = errorInfo(error).code
      throw error
    } finally {
      if (about)
        log('info', 'web.operator', { keyId: login.parent, method: name, ...about, outcome })
    }
  }

  const route: Route = async (request, response) => {
    const [, realm, name] = /^\/web\/(user|operator)\/([a-z.]{1,40})$/.exec(request.url ?? '') ?? []
    if (!realm || !name) return serveAssets(request, response)
    try {
      const result = (await answer(realm, name, request, response)) ?? null
      return respond(response, 200, 'application/json', JSON.stringify({ result }))
    } catch (error) {
      const { code, message } = hosting.shownError(error, log, 'web.crashed')
      // The rest of its body has not been read, and never will be.
      if (!request.readableEnded) response.setHeader('connection', 'close')
      const body = JSON.stringify({ error: { code, message } })
      return respond(response, statuses[code] ?? 400, 'application/json', body)
    }
  }

  return {
    // A fragment reaches no server, so no log and no preview of the link has the code.
    loginUrl: async (tenant, base) =>
      new URL(`#code=${await newCode(server.tenants, tenant)}`, base).href,
    close: server.route(route),
  }
}

function checked(schema: JsonObject, args: Json): JsonObject {
  const problem = schemaProblem(schema, args)
  if (problem) throw new TaploopError('invalid_request', `The request is wrong: ${problem}.`)
  return args as JsonObject
}
