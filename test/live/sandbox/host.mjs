// A sandboxed engine in a process of its own: `node host.mjs FOLDER close|stay|forget SCRIPT`

import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { createJiti } from 'jiti'
import { entries } from '../../../scripts/entries.mjs'

const source = path => fileURLToPath(new URL(`../../../${path}`, import.meta.url))
const alias = entries
const jiti = createJiti(import.meta.url, { alias, fsCache: false })
const { createEngine } = await jiti.import('taploop')
const { Workspace } = await jiti.import(source('plugins/contracts/workspace.ts'))
const { sandbox } = await jiti.import(source('plugins/workspace/sandbox/index.ts'))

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
