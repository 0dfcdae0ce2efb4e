import { cpSync, existsSync } from 'node:fs'
import { build } from 'rolldown'

export const source = 'server/cluster'
export const built = 'dist/cluster'
/** Where a checkout has the package with its dependencies. The commands look there too. */
export const installed = '.cache/cluster'

/** Makes dist/cluster/ a package of its own. Only its users install Temporal's SDK. */
export async function buildCluster() {
  await build({
    input: { index: `${source}/index.ts`, workflow: `${source}/workflow.ts` },
    platform: 'node',
    tsconfig: false,
    external: [/^taploop(\/|$)/, /^@temporalio\//],
    transform: { target: 'node20' },
    output: { dir: built, chunkFileNames: '[name].js', comments: false },
  })
  cpSync(`${source}/package.json`, `${built}/package.json`)
  if (existsSync(installed)) cpSync(built, installed, { recursive: true })
}
