import { join, resolve } from 'node:path'
import { type Admissions, createGateway, fileAdmissions } from 'taploop/gateway'
import { oneLine } from '../../common/wording/index.ts'
import { say } from '../io/print.ts'
import type { Request } from './arguments.ts'
import { log } from './daemon.ts'
import { readGatewaySettings } from './gateway-settings.ts'
import { showRows } from './rows.ts'
import { withStorage } from './storage.ts'

/** Runs `taploop gateway`, or one of its commands. */
export function gateway(request: Request): Promise<void> {
  const { verb, home, flags } = request
  return withStorage(request, async storage => {
    if (verb !== 'gateway') return admit(fileAdmissions(home, storage.tenants), request)
    const path = resolve(flags.settings ?? join(home, 'gateway.json'))
    const settings = await readGatewaySettings(path, await storage.tenants.list(), process.env)
    const { serveFrom } = await import('./serve.ts')
    await serveFrom(storage, request, async server => {
      const started = await createGateway({ ...settings, server, home, log })
      for (const { name, status, problem, groupAdvice = '' } of started.channels())
        say(
          `The channel ${name} is ${status}${problem ? `: ${problem}` : ''}. ${groupAdvice}`.trim(),
        )
      return started
    })
  })
}

async function admit(admissions: Admissions, { verb, word, flags }: Request): Promise<void> {
  switch (verb) {
    case 'gateway pairings':
      return showRows(flags, await admissions.pairings(), ['code', 'user', 'expires', 'name'])
    case 'gateway approve': {
      const { id, tenant } = await admissions.approve(word)
      return say(`Let ${oneLine(id)} in, as the tenant ${tenant}.`)
    }
    case 'gateway refuse':
      await admissions.refuse(word)
      return say('Refused.')
    case 'gateway revoke':
      await admissions.revoke(word)
      return say(`Revoked ${oneLine(word)}, with every key of their tenant. Their files stay.`)
    default:
      return showRows(flags, await admissions.users(), ['id', 'tenant', 'by', 'name'])
  }
}
