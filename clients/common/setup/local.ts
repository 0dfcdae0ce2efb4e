import { existsSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { type Plugin, TaploopError } from 'taploop'
import { taploopFolder } from 'taploop/marketplace'
import { type DefaultOptions, loadPlugins } from 'taploop/plugins'
import type { Environment } from './home.ts'
import { download, hubFile } from './local-download.ts'
import { install, runtimeOf } from './local-install.ts'
import type { Fetching } from './local-lock.ts'
import { embedded } from './models.ts'

/** Runs downloads where the person can follow and stop them. */
export type WatchFetching = (work: (fetching: Fetching) => Promise<void>) => Promise<void>

type Options = Pick<DefaultOptions, 'loader'> & {
  readonly home?: string
  readonly models?:
    | false
    | Readonly<Record<string, { provider?: string; model?: string } | undefined>>
}

/**
 * The plugin `model-local`, for the configured models that name it. Its runtime and their weights
 * are fetched first if they are missing, unless there is no `watch`.
 */
export async function localPlugins(
  { home = '', models, loader }: Options,
  env: Environment,
  watch: WatchFetching | undefined,
): Promise<Plugin[]> {
  const folder = join(home, 'local')
  const source = join(taploopFolder, 'dist', embedded.provider)
  const own = loader ? loader.options?.[embedded.provider] : undefined
  const runtime = own?.runtime === undefined ? await runtimeOf(source, folder) : undefined
  const wanted = Object.values(models || {})
    .flatMap(each => (each?.provider === embedded.provider ? (each.model ?? []) : []))
    .map(id => {
      const remote = id.startsWith('hf:') ? hubFile(id, join(folder, 'models'), env) : undefined
      return { id, remote, path: remote?.path ?? resolve(home, id) }
    })

  if (watch) {
    for (const { path, remote } of wanted)
      if (!remote && !existsSync(path))
        throw new TaploopError(
          'model_not_found',
          `There is no file ${path}. Name a .gguf file, or hf:OWNER/REPO/FILE.gguf.`,
        )
    await watch(async fetching => {
      // The weights come first, so that a wrong name costs no install.
      for (const { remote } of wanted) if (remote) await download(remote, fetching)
      if (runtime) await install(runtime, fetching, { env, npm: 'user' })
    })
  }

  const files = Object.fromEntries(wanted.map(({ id, path }) => [id, path]))
  return loadPlugins(source, { home, options: { runtime: runtime?.folder, ...own, files } })
}
