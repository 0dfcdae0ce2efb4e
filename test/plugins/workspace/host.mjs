// An engine in a process of its own: `node host.mjs FOLDER ACTION ARGUMENT...`

import { fileURLToPath } from 'node:url'
import { createJiti } from 'jiti'
import { entries } from '../../../scripts/entries.mjs'

const source = path => fileURLToPath(new URL(`../../../${path}`, import.meta.url))
const jiti = createJiti(import.meta.url, {
  alias: entries,
  fsCache: false,
})
const { createEngine } = await jiti.import('taploop')
const { Workspace } = await jiti.import(source('plugins/contracts/workspace.ts'))
const { workspace } = await jiti.import(source('plugins/workspace/workspace/index.ts'))

const [cwd, action, ...args] = process.argv.slice(2)
let service
const user = {
  name: 'user',
  needs: [Workspace],
  apply({ use }) {
    service = use(Workspace)
  },
}
const engine = await createEngine({ plugins: [workspace(), user] })
await engine.openSession({ cwd })

if (action === 'write') {
  // As somebody whom permissions bind.
  if (process.getuid() === 0) process.setuid(65534)
  const [size, ...names] = args
  for (const name of names) {
    const written = service.write(service.resolve(name), Buffer.alloc(Number(size), 'x'))
    console.log(await written.then(() => 'written').catch(error => error.code))
  }
} else {
  const { stdout } = await service.spawn({ program: 'bash', args: ['-c', ...args], cwd })
  process.stdout.write((await stdout[Symbol.asyncIterator]().next()).value)
  if (action === 'close') await engine.close()
}
