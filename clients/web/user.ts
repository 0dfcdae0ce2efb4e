import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import type { JsonObject } from 'taploop'
import { defaultLimits, type Server, type StoredKey } from 'taploop/server'
import { type Methods, takes, text } from './methods.ts'

type Named = { readonly id: string }

/** What a user's page asks for. It does the rest over WebSocket, with a token for one session. */
export function userMethods({ api, tenants, sessions }: Server, sent: Promise<void>): Methods {
  // The server looks the tenant's real limits up for each request.
  const callerOf = ({ tenant, id }: StoredKey) => ({ tenant, keyId: id, limits: defaultLimits })
  const ask = async (login: StoredKey, method: string, params: JsonObject, until?: Promise<void>) =>
    (await api.request(callerOf(login), method, params, undefined, until)) as JsonObject

  return {
    conversations: {
      schema: takes(),
      run: async (_args, login) => (await ask(login, 'listSessions', {}, sent)).sessions,
    },
    // It reads nothing from disk, so that a page can ask often.
    'conversations.waiting': {
      schema: takes(),
      run: async (_args, { tenant }) =>
        ((await sessions.live?.(tenant)) ?? [])
          .filter(each => each.tenant === tenant && each.activity === 'waiting')
          .map(({ id }) => id),
    },
    'conversation.new': {
      schema: takes(),
      run: async (_args, login) => ({
        id: (await ask(login, 'openSession', { id: `web-${randomUUID()}` })).id,
      }),
    },
    'conversation.open': {
      schema: takes({ id: text }),
      async run({ id }: Named, login) {
        // Or an old link would bring a deleted conversation back, empty.
        await ask(login, 'getSession', { sessionId: id })
        const { token, cwd } = await ask(login, 'openSession', { id })
        return { token, folder: join((await tenants.get(login.tenant))?.root ?? '', String(cwd)) }
      },
    },
    'conversation.rename': {
      schema: takes({ id: text, title: { type: 'string' } }),
      run: ({ id, title }: Named & { readonly title: string }, login) =>
        ask(login, 'call', { sessionId: id, action: 'session.rename', args: { title } }),
    },
    'conversation.delete': {
      schema: takes({ id: text }),
      run: ({ id }: Named, login) => ask(login, 'deleteSession', { sessionId: id }),
    },
  }
}
