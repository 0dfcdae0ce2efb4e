// An engine in a process of its own: `node host.mjs FOLDER ACTION ARGUMENT...`

import { createEngine } from 'taploop'
import { Workspace } from 'taploop/kit'
import { workspace } from 'taploop/plugins'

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
