import { mkdirSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { objectSchema } from 'taploop/kit'
import { tenantRules } from 'taploop/server'
import { checkOptions, filled, wrongOptions } from './checks.ts'
import type { GatewayOptions } from './types.ts'

const whole = (minimum: number) => ({ type: 'integer', minimum })
const texts = { type: 'array', items: filled }
const limits = { maxChars: whole(500), chatMs: whole(0), groupMs: whole(0), perSecond: whole(1) }
const entry = objectSchema({
  channel: { type: 'object' },
  allow: texts,
  pairing: { type: 'boolean' },
})
const schema = objectSchema(
  {
    server: { type: 'object' },
    home: filled,
    roots: filled,
    template: objectSchema({ options: {}, limits: {}, allow: {} }),
    channels: { type: 'object' },
    pairingMs: whole(1),
    secrets: texts,
    log: {},
  },
  'server',
  'home',
  'roots',
  'channels',
)

/** Refuses now what would otherwise fail at somebody's first message. */
export function checkGateway(options: GatewayOptions): void {
  checkOptions('the gateway', schema, options)
  const { home, roots, template, channels } = options
  const refuse = (problem: string): Error => wrongOptions('the gateway', problem)
  if (!isAbsolute(home) || !isAbsolute(roots)) throw refuse('"home" and "roots" must be absolute')
  if (Object.keys(channels).length === 0) throw refuse('"channels" is empty')
  for (const [name, each] of Object.entries(channels)) {
    if (!/^[a-z][a-z0-9]{0,19}$/.test(name))
      throw refuse(`a channel's name is up to 20 lower-case letters and digits, unlike "${name}"`)
    const whose = `the channel "${name}"`
    checkOptions(whose, entry, each)
    const lacking = (['start', 'send', 'edit'] as const).find(
      method => typeof each.channel?.[method] !== 'function',
    )
    if (lacking) throw wrongOptions(whose, `it has no method "${lacking}"`)
    checkOptions(whose, objectSchema(limits, ...Object.keys(limits)), each.channel.limits)
  }
  mkdirSync(roots, { recursive: true, mode: 0o700 })
  tenantRules.checked({ ...template, name: 'users', root: roots }, home, [])
}
