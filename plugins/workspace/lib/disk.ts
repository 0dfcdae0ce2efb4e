import { lstatSync } from 'node:fs'
import { basename, dirname, sep } from 'node:path'
import type { DiskAccess, EntryStats } from 'taploop/kit'
import { fileError, ifMissing } from './errors.ts'
import { watchFolder } from './folder-watches.ts'
import { chmod, isLocal, lstat, mkdir, readlink, rmdir, stat, symlink, unlink } from './fs.ts'
import { hasMountPoint } from './remote/mounts.ts'
import { runSyncYielding } from './run-sync.ts'
import { syncFolder } from './sync.ts'

/** Gives `work` a path of this machine that leads to what the workspace has at `path`. */
type Reach = <Value>(path: string, work: (at: string) => Promise<Value>) => Promise<Value>

/** So many take a few milliseconds. */
const namesAtOnce = 1000
const orNothing = { throwIfNoEntry: false } as const

/** The `disk` of a workspace whose files this machine can reach. Scans go by `reachFolder`. */
export function diskAccess(
  reading: Pick<DiskAccess, 'list' | 'read'>,
  reach: Reach,
  reachFolder = reach,
): DiskAccess {
  const explained = <Value>(verb: string, path: string, work: Promise<Value>): Promise<Value> =>
    work.catch(error => Promise.reject(fileError(verb, path, error)))

  /** Changes a name in its folder, and so follows no link of that name. */
  function change(verb: string, path: string, work: (at: string) => Promise<void>): Promise<void> {
    const inFolder = (at: string): Promise<void> =>
      work(at + sep + basename(path)).then(() => syncFolder(at))
    return explained(verb, path, reach(dirname(path), inFolder))
  }

  return {
    ...reading,
    inspect: (folder, names) =>
      explained(
        'inspect',
        folder,
        reachFolder(folder, at => inspect(at, names)),
      ),
    watch: folder => reachFolder(folder, async at => watchFolder(at)).catch(() => undefined),
    readLink: path =>
      explained(
        'read',
        path,
        reach(dirname(path), at => readlink(at + sep + basename(path))),
      ),
    makeLink: (path, target) => change('create', path, at => symlink(target, at)),
    makeFolder: path => change('create', path, at => mkdir(at)),
    unlink: path =>
      change('remove', path, async at => ((await lstat(at)).isDirectory() ? rmdir : unlink)(at)),
    setMode: (path, mode) =>
      explained(
        'change',
        path,
        reach(path, async at => chmod(at, ((await stat(at)).mode & 0o7000) | mode)),
      ),
  }
}

async function inspect(at: string, names: readonly string[]): Promise<(EntryStats | undefined)[]> {
  const found: (EntryStats | undefined)[] = []
  while (found.length < names.length) {
    const paths = names.slice(found.length, found.length + namesAtOnce).map(name => at + sep + name)
    const some =
      isLocal(at) && !hasMountPoint(at)
        ? runSyncYielding(() => paths.map(path => lstatSync(path, orNothing)))
        : Promise.all(paths.map(path => lstat(path).catch(ifMissing)))
    found.push(...(await some))
  }
  return found
}
