// An add-on is a package of its own in dist/NAME. Only its users install its heavy dependencies.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { resolve } from 'node:path'
import { build } from 'rolldown'

/** Each add-on's sources, and its entry files there. */
export const addOns = {
  ...Object.fromEntries(
    ['local', 'bedrock', 'vertex', 'azure'].map(name => [
      `model-${name}`,
      { source: `plugins/models/${name}`, entries: ['index'], hasTypes: true },
    ]),
  ),
  cluster: { source: 'server/cluster', entries: ['index', 'workflow'] },
  feishu: { source: 'clients/gateway/feishu', entries: ['index'] },
}

/** In a checkout, a package finds `taploop` only through a link. */
function linkTaploop(folder) {
  const link = `${folder}/node_modules/taploop`
  mkdirSync(`${folder}/node_modules`, { recursive: true })
  rmSync(link, { force: true })
  symlinkSync(resolve('.'), link, 'junction')
}

export async function buildAddOns() {
  // A checkout has Feishu's SDK for its tests, so that add-on needs nothing more to be installed.
  linkTaploop('.cache/feishu')
  for (const [name, { source, entries, hasTypes }] of Object.entries(addOns)) {
    const dir = `dist/${name}`
    const { dependencies } = JSON.parse(readFileSync(`${source}/package.json`, 'utf8'))
    const outside = ['taploop', ...Object.keys(dependencies)]
    await build({
      input: Object.fromEntries(entries.map(entry => [entry, `${source}/${entry}.ts`])),
      platform: 'node',
      tsconfig: false,
      external: id => outside.some(each => `${id}/`.startsWith(`${each}/`)),
      transform: { target: 'node20' },
      output: { dir, chunkFileNames: '[name].js', comments: false },
    })
    cpSync(`${source}/package.json`, `${dir}/package.json`)
    // Its types are there if tsc has just run.
    if (hasTypes && existsSync(`dist/${source}`)) {
      cpSync(`dist/${source}`, dir, { recursive: true })
      rmSync(`dist/${source}`, { recursive: true })
    }
    // A checkout may have it installed, with its dependencies.
    if (existsSync(`.cache/${name}`)) cpSync(dir, `.cache/${name}`, { recursive: true })
  }
}
