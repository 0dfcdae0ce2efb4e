import { existsSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { fileAdmissions } from 'taploop/gateway'
import {
  defaultLimits,
  hosting,
  issueKey,
  type Tenant,
  type TenantStore,
  tenantHome,
} from 'taploop/server'
import { removeTenant, revokeKey } from '../../common/tenants.ts'
import { oneLine } from '../../common/wording/index.ts'
import { exitSoon } from '../io/exit.ts'
import { escapedJson, say } from '../io/print.ts'
import type { Request } from './arguments.ts'
import { showRows } from './rows.ts'
import { withStorage } from './storage.ts'
import { editOf, printSettings, sayChanges } from './tenant-settings.ts'

/** Runs a command of `taploop tenant` or `taploop key`. */
export async function manage(request: Request): Promise<void> {
  try {
    await withStorage(request, ({ tenants }) => run(tenants, request))
  } finally {
    exitSoon()
  }
}

async function run(store: TenantStore, request: Request): Promise<void> {
  const { verb, word, home, flags } = request
  const registers = { tenants: store, people: fileAdmissions(home, store) }
  const tryTenant: hosting.StartCheck = tenant =>
    hosting.tryTenant(tenant, { home, tenants: store })
  const check = flags.force ? undefined : tryTenant
  /** A faulty rule is read as well as it can be, so it is accepted, with a word. */
  async function warnOfRules(tenant: Tenant, before?: Tenant): Promise<void> {
    if (isDeepStrictEqual(tenant.options?.permissions, before?.options?.permissions)) return
    for (const warning of (await check?.(tenant))?.warnings ?? []) say(oneLine(warning), 'yellow')
  }
  switch (verb) {
    case 'tenant add': {
      if (!flags.root) throw new Error('"tenant add" needs --root DIR.')
      const tenant = (await editOf(flags))({ name: word, root: flags.root })
      await hosting.checkEntry(tenant, check)
      await store.add(tenant)
      await warnOfRules(tenant)
      return say(`Added ${word}. Give it a key with: taploop key issue ${word}`)
    }
    case 'tenant set': {
      await known(store, word)
      const [before, after] = await hosting.changeTenant(store, word, await editOf(flags), check)
      sayChanges(before, after)
      return warnOfRules(after, before)
    }
    case 'tenant show': {
      const tenant = await known(store, word)
      const { problem, warnings } = await tryTenant(tenant)
      if (flags.output === 'json')
        return console.log(
          escapedJson({ name: word, settings: hosting.shownSettings(tenant), problem, warnings }),
        )
      printSettings(tenant)
      for (const warning of warnings) say(oneLine(warning), 'yellow')
      if (problem) say(`It cannot start. ${oneLine(problem)}`, 'yellow')
      return
    }
    case 'tenant remove': {
      const person = await removeTenant(registers, word)
      if (person) say(`Shut ${oneLine(person.id)} out of the chat.`)
      const state = tenantHome(home, word)
      const places = [request.database && 'the database', existsSync(state) && state]
      const where = places.filter(Boolean).join(' and ')
      return say(`Removed ${word} and its keys.${where && ` Its state stays in ${where}.`}`)
    }
    case 'tenant list':
      // Not the options, which hold the keys of providers.
      return showRows(
        flags,
        (await store.list()).map(({ name, root, limits, allow }) => ({
          name,
          root,
          home: tenantHome(home, name),
          limits: { ...defaultLimits, ...limits },
          allow: Object.entries(allow ?? {}).flatMap(([what, isOn]) => (isOn ? what : [])),
        })),
        ['name', 'root', 'allow'],
      )
    case 'key issue': {
      const issued = await issueKey(store, word, flags.label)
      console.log(flags.output === 'json' ? escapedJson(issued) : issued.key)
      return say(`This key is shown only now. Its id is ${issued.id}.`)
    }
    case 'key revoke':
      await revokeKey(registers, /^tlk_([0-9a-f]+)_/.exec(word)?.[1] ?? word)
      return say('Revoked, with the session tokens that came from it.')
    default:
      if (word) await known(store, word)
      return showRows(
        flags,
        (await store.listKeys())
          .filter(({ tenant }) => !word || tenant === word)
          .map(({ id, tenant, created, label }) => ({ id, tenant, created, label })),
        ['id', 'tenant', 'created', 'label'],
      )
  }
}

async function known(store: TenantStore, name: string): Promise<Tenant> {
  const tenant = await store.get(name)
  if (tenant) return tenant
  throw new Error(`There is no tenant "${name}". See taploop tenant list.`)
}
