import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { createServer, issueKey } from 'taploop/server'
import { scriptedModel } from 'taploop/testing'
import { onTestFinished } from 'vitest'
import { tempFolder } from './fixtures.ts'

/**
 * A server on loopback with the tenants `alice` and `bob`, closed when the test ends.
 *
 * Each tenant is `{ name, key, keyId, root, model }`, and its `model` is a `scriptedModel` of
 * `script`: add steps with `alice.model.add(…)`. `tenant` has fields for both, such as `limits`.
 * With `scripted: false`, the models in the tenant's options answer instead.
 * `listen` goes to `server.listen`, such as `{ grpcPort: 0 }`, and all else to `createServer`.
 * There is no sandbox and so no shell, unless asked for. `restart()` keeps the state and the ports.
 */
export async function startServer({
  script,
  scripted = true,
  tenant,
  listen,
  plugins,
  ...options
} = {}) {
  const folder = tempFolder()
  const home = join(folder, 'state')
  const logs = []
  const it = { folder, home, logs, addTenant, restart }

  async function start(ports) {
    it.server = await createServer({
      home,
      sandbox: false,
      drainMs: 0,
      log: record => logs.push(record),
      plugins: async each => [
        ...(scripted ? [it[each.name].model] : []),
        ...((await plugins?.(each)) ?? []),
      ],
      ...options,
    })
    it.api = it.server.api
    Object.assign(it, await it.server.listen({ port: 0, ...listen, ...ports }))
  }

  async function addTenant(name, fields) {
    const root = join(folder, 'roots', name)
    mkdirSync(root, { recursive: true })
    await it.server.tenants.add({ name, root, ...tenant, ...fields })
    const { id: keyId, key } = await issueKey(it.server.tenants, name)
    it[name] = { name, key, keyId, root, model: scriptedModel(script) }
    return it[name]
  }

  async function restart() {
    await it.server.close()
    await start({ port: it.port, grpcPort: it.grpcPort })
  }

  onTestFinished(() => it.server?.close({ drainMs: 0 }))
  await start()
  await addTenant('alice')
  await addTenant('bob')
  return it
}
