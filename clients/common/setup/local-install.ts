import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf, TaploopError } from 'taploop'
import { type ExternalAccess, installDependencies, withJob } from 'taploop/marketplace'
import { type Fetching, makeOnce } from './local-lock.ts'

/** The packages that run a model, and the folder that they are installed in. */
export interface Runtime {
  /** What a person knows them as. */
  readonly name: string
  readonly folder: string
  readonly dependencies: Readonly<Record<string, string>>
  /** About how much of the disk they take. */
  readonly megabytes: number
}

/** Each system's builds of llama.cpp. Those for CUDA are several times as large, and left out. */
const builds: Readonly<Record<string, readonly string[]>> = {
  'darwin-arm64': ['mac-arm64-metal'],
  'darwin-x64': ['mac-x64'],
  'linux-arm64': ['linux-arm64'],
  'linux-x64': ['linux-x64', 'linux-x64-vulkan'],
  'win32-arm64': ['win-arm64'],
  'win32-x64': ['win-x64', 'win-x64-vulkan'],
}

/** What the package at `source` needs on this system. Each version has a folder of its own. */
export async function runtimeOf(
  source: string,
  parent: string,
  system = `${process.platform}-${process.arch}`,
): Promise<Runtime> {
  const { dependencies } = JSON.parse(await readFile(join(source, 'package.json'), 'utf8'))
  const version: string = dependencies['node-llama-cpp']
  const binaries = builds[system]?.map(build => [`@node-llama-cpp/${build}`, version])
  if (!binaries)
    throw new TaploopError(
      'unsupported_system',
      `The embedded model does not run on ${system}. Use a model server, with --base-url.`,
    )
  return {
    name: 'node-llama-cpp',
    folder: join(parent, `runtime-${version}-${system}`),
    dependencies: { ...dependencies, ...Object.fromEntries(binaries) },
    megabytes: binaries.length > 1 ? 170 : 80,
  }
}

/** Installs a runtime that is missing, running no scripts. Its folder appears whole or not at all. */
export function install(
  { name, folder, dependencies, megabytes }: Runtime,
  fetching: Fetching,
  access: ExternalAccess,
): Promise<void> {
  return makeOnce(folder, fetching, async signal => {
    fetching.announce(`Installing ${name}, about ${megabytes} MB, in ${folder}`)
    const path = `${folder}.partial`
    const discard = () => rm(path, { recursive: true, force: true, maxRetries: 3 })
    // A log would get a line for each of a hundred packages.
    const onProgress = process.stderr.isTTY ? fetching.onProgress : undefined
    try {
      await discard()
      await mkdir(path)
      await writeFile(join(path, 'package.json'), JSON.stringify({ private: true, dependencies }))
      fetching.onProgress({ stage: 'dependencies', message: 'Installing packages' })
      await withJob({ ...access, signal, onProgress }, job =>
        installDependencies(path, job, undefined, { omitOptional: true }),
      )
      signal.throwIfAborted()
      await rename(path, folder)
    } catch (error) {
      signal.throwIfAborted()
      if (error instanceof TaploopError && error.code === 'npm_missing') throw error
      throw new TaploopError(
        'npm_failed',
        `Could not install ${name}: ${messageOf(error)}. Check your npm settings and network.`,
      )
    } finally {
      await discard()
    }
  })
}
