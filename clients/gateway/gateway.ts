import { randomUUID } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import { TaploopError } from 'taploop'
import { inOrder } from 'taploop/kit'
import { hosting, logTo, traceOf } from 'taploop/server'
import { ChannelRunner } from './channel-runner.ts'
import { Chats } from './chats.ts'
import { checkGateway } from './options.ts'
import { AccessControl } from './people/access-control.ts'
import { Accounts } from './people/accounts.ts'
import { admissions } from './people/admissions.ts'
import { type Contents, UserStore, userOf } from './people/user-store.ts'
import type { Gateway, GatewayOptions, Login } from './types.ts'
import { webhooks } from './webhooks.ts'

const pollMs = 250

/** Starts the channels, and goes on with every chat from where it was. Webhooks need `server.listen`. */
export async function createGateway(options: GatewayOptions): Promise<Gateway> {
  checkGateway(options)
  const { server, home, secrets = [], pairingMs = 3_600_000 } = options
  const sample = { ...options.template, name: `template-${randomUUID()}`, root: options.roots }
  await hosting.checkEntry(sample, server.sessions.tryTenant?.bind(server.sessions))
  const log = logTo(options.log)
  const [receiving, sending] = [new AbortController(), new AbortController()]
  setMaxListeners(0, receiving.signal, sending.signal)
  const context = { log, secrets, receiving: receiving.signal, sending: sending.signal }
  const runners = new Map(
    Object.entries(options.channels).map(([name, entry]) => [
      name,
      new ChannelRunner(name, entry, context),
    ]),
  )
  const userStore = new UserStore(home)
  const access = new AccessControl(userStore, pairingMs)
  const accounts = new Accounts(options, userStore)
  const operator = admissions(userStore, server.tenants)
  let login: Login | undefined
  const chats = new Chats(home, access, {
    api: server.api,
    accounts,
    async rootOf(name) {
      const tenant = await server.tenants.get(name)
      if (!tenant) throw new Error(`The tenant ${name} is gone.`)
      return tenant.root
    },
    async login(id) {
      const person = userStore.find(id)
      return person && login?.(userOf(person))
    },
  })

  /** Acts on what the operator has decided, in this process or another. */
  let seen: Contents | undefined
  function follow(): Promise<void> {
    return inOrder(`gateway ${home}`, async () => {
      if (receiving.signal.aborted || seen === userStore.now) return
      const contents = userStore.now
      for (const person of contents.users) {
        const runner = runners.get(person.channel)
        if (runner) await chats.review(runner, person, userStore)
        else if (person.revoked) await chats.dismissOrphan(person)
      }
      seen = contents
    }).catch(error => log('error', 'people.failed', traceOf(error)))
  }

  // It outlives the server's own lock, by as long as it takes to send what waits.
  const lock = await hosting.lockHome(home, 'gateway')
  const removeRoute = server.route(webhooks(runners))
  let timer: NodeJS.Timeout | undefined
  let closed: Promise<void> | undefined
  async function close(flushMs: number): Promise<void> {
    clearInterval(timer)
    removeRoute()
    receiving.abort()
    await follow()
    await chats.flush(flushMs)
    const stopped = chats.stop()
    sending.abort()
    await stopped
    await lock.close()
  }

  try {
    checkChannels(userStore.now, runners)
    for (const person of userStore.now.users) await accounts.refresh(person)
    chats.load(runners)
    await follow()
    await Promise.all([...runners.values()].map(runner => runner.start(chats.handlers(runner))))
    timer = setInterval(follow, pollMs).unref()
  } catch (error) {
    await close(0)
    throw error
  }

  return {
    ...operator,
    approve: code => operator.approve(code).finally(follow),
    revoke: id => operator.revoke(id).finally(follow),
    channels: () =>
      [...runners.values()].map(runner => ({ ...runner.state, waiting: chats.waiting(runner) })),
    offerLogin(offered) {
      login = offered
      return () => {
        if (login === offered) login = undefined
      }
    },
    close({ flushMs = 5000 } = {}) {
      closed ??= close(flushMs)
      return closed
    },
  }
}

/** Such users would keep their logins and schedules unseen, and a slip in a name must not end those. */
function checkChannels({ users }: Contents, runners: ReadonlyMap<string, ChannelRunner>): void {
  const ids = users.filter(each => !each.revoked && !runners.has(each.channel)).map(({ id }) => id)
  if (ids.length === 0) return
  throw new TaploopError(
    'channel_missing',
    `These users' channel is no longer in the settings: ${ids.join(', ')}. Put the channel back, or remove each user with "taploop gateway revoke CHANNEL:ID".`,
  )
}
