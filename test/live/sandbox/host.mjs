// A sandboxed engine in a process of its own: `node host.mjs FOLDER close|stay|forget SCRIPT`

import { text } from 'node:stream/consumers'
import { createEngine } from 'taploop'
import { Workspace } from 'taploop/kit'
import { sandbox } from 'taploop/plugins'

const [cwd, ending, script] = process.argv.slice(2)
let service
const user = {
  name: 'user',
  needs: [Workspace],
  apply({ use }) {
    service = use(Workspace)
  },
}
const engine = await createEngine({ plugins: [sandbox(), user] })
await engine.openSession({ cwd })
const { stdout } = await service.spawn({ program: 'bash', args: ['-c', script], cwd })
if (ending === 'forget') process.stdout.write(await text(stdout))
else process.stdout.write((await stdout[Symbol.asyncIterator]().next()).value)
if (ending === 'close') await engine.close()
