import { closeSync, openSync, readlinkSync } from 'node:fs'
import { fileError } from 'taploop/kit/workspace'
import { descriptorPath, O_PATH } from './lookup.ts'
import type { Mount } from './mounts.ts'

/**
 * The sandbox's first process. It forbids further user namespaces, in which a command would have
 * capabilities again. It makes /proc read-only, and for root the device files too: root owns the
 * kernel's settings and the machine's /dev/null, and an owner needs no capability to change them.
 *
 * Then it only collects orphans, until the engine lets go of its input; the kernel ends every other
 * process with it. Commands cannot signal it, and cannot trace it since it keeps its capabilities.
 */
const first = `
set -e
echo 0 >/proc/sys/user/max_user_namespaces
mount -o remount,bind,ro /proc
for name in null zero full random urandom tty; do
  if [ -O /dev/$name ]; then mount -o remount,bind,ro /dev/$name; fi
done
echo ready
exec env --ignore-signal=CHLD cat
`

/** On 3 bubblewrap names its child. It waits on 4 before it mounts, and on 5 before it runs it. */
const firstSource = 6

/** A link that is made after all mounts, and holds the sandbox's id. */
export const marker = '/.sandbox'

/**
 * The arguments that start a sandbox, and the descriptors to pass from 6 on, which the caller
 * closes. Folders go by descriptor, since another session may swap a path for a link meanwhile.
 */
export function bubblewrapArguments(
  mounts: readonly Mount[],
  network: boolean,
  id: string,
): { readonly args: string[]; readonly sources: number[] } {
  const sources: number[] = []
  const source = (path: string): string => String(firstSource + sources.push(hold(path)) - 1)
  const argumentsOf = (mount: Mount): string[] => {
    const { path } = mount
    if (mount.type === 'link') return ['--symlink', mount.target, path]
    if (mount.type === 'system') return ['--ro-bind', path, path]
    if (mount.type === 'readable') return ['--ro-bind-fd', source(path), path]
    if (mount.type === 'writable') return ['--bind-fd', source(path), path]
    return ['--tmpfs', path]
  }
  const sealed = [...mounts.filter(({ type }) => type === 'hidden').map(({ path }) => path), '/']
  try {
    const args = [
      ...['user', 'pid', 'ipc', 'uts', 'cgroup', ...(network ? [] : ['net'])].map(
        name => `--unshare-${name}`,
      ),
      ...['--info-fd', '3', '--userns-block-fd', '4', '--block-fd', '5'],
      ...['--as-pid-1', '--die-with-parent'],
      ...['--cap-drop', 'ALL', '--cap-add', 'CAP_SYS_ADMIN', '--cap-add', 'CAP_SYS_RESOURCE'],
      ...[
        '--proc',
        '/proc',
        '--dev',
        '/dev',
        ...mounts.flatMap(argumentsOf),
        '--symlink',
        id,
        marker,
      ],
      ...sealed.flatMap(path => ['--remount-ro', path]),
      ...['--chdir', '/', '--', '/bin/sh', '-c', first],
    ]
    return { args, sources }
  } catch (error) {
    for (const descriptor of sources) closeSync(descriptor)
    throw error
  }
}

/** Opens a real path, and makes sure that it is still one. */
function hold(path: string): number {
  try {
    const descriptor = openSync(path, O_PATH)
    if (readlinkSync(descriptorPath(descriptor)) === path) return descriptor
    closeSync(descriptor)
    throw new Error('it has become a link')
  } catch (error) {
    throw fileError('give the sandbox', path, error)
  }
}
