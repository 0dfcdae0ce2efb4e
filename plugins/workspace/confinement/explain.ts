import { basename, isAbsolute, relative } from 'node:path'
import { liesIn } from 'taploop/kit/workspace'
import { realPathOf } from './git.ts'
import type { Found } from './survey.ts'
import type { View } from './view.ts'

/** What is known of one command's run. */
export interface Run {
  readonly view: View
  /** The input of its call. */
  readonly command: string
  readonly found: Found
  /** Why, by origin. */
  readonly hosts: ReadonlyMap<string, string>
  /** What sweeps have found. */
  readonly swept: readonly string[]
}

const maxListed = 5
const maxChars = 30_000
/** Node reports a folder that it cannot make, with its parents, as missing. */
const refusedWrite =
  /read-only file system|EROFS|resource busy|EBUSY|could not write config file|ENOENT.*, mkdir '/i
const refusedCheckout = /unable to (unlink|create file)|cannot create directory at/
const refusedRead = /permission denied|EACCES/i
const failure = /error|fail|missing|undefined|not set|invalid/i
const absent = /no such file|ENOENT|not found|cannot find|can't open|does not exist/i
const unreachable =
  /ECONNREFUSED|connection refused|(failed|couldn't|could not) (to )?connect|network is unreachable|ENETUNREACH|EAI_AGAIN|could not resolve host|failure in name resolution/i

/** Words for the model on what the sandbox refused a command, told in part from its output. */
export function explain(
  output: string,
  { view, command, found: { limits, shared }, hosts, swept }: Run,
  told: Set<string>,
): string | undefined {
  const lines = output.slice(-maxChars).split('\n')
  const matching = (pattern: RegExp): string => lines.filter(line => pattern.test(line)).join('\n')
  const listed = (paths: readonly string[]): string =>
    paths
      .slice(0, maxListed)
      .map(path => (liesIn(view.root, path) ? relative(view.root, path) || '.' : path))
      .join(', ')
  const namedIn = (text: string): string[] =>
    [...limits.keys()].filter(path =>
      text
        .split(basename(path))
        .slice(1)
        .some(rest => !/^[\w.-]*\w/.test(rest)),
    )

  const notes = [...hosts]
    .slice(0, maxListed)
    .map(([origin, why]) => `It refused ${origin}: ${why}`)
  notes.push(...swept.slice(0, maxListed))

  const writes = matching(refusedWrite)
    .split('\n')
    .filter(line => !isWritable(/ENOENT.*, mkdir '(.*)'/.exec(line)?.[1], view))
    .join('\n')
  const stores = [...shared].filter(path => writes.includes(basename(path)))
  if (stores.length > 0)
    notes.push(
      `The packages in ${listed(stores)} are hard links into a store outside, and so read-only. To change them, run the package manager outside the sandbox.`,
    )
  else if (writes) {
    const named = listed(namedIn(writes))
    notes.push(
      `Commands can write only in the workspace and $TMPDIR, and cannot change or move secrets, denied paths or what configures git and the agent${named && ` (${named})`}.`,
    )
  }
  if (refusedCheckout.test(writes))
    notes.push(
      'Git has left those files as they were, and now takes them for changed. Restore them outside the sandbox before you commit.',
    )
  // A program that reads a stand-in just fails in its own way, so the first failure names them all.
  const hidden = [...limits.keys()].filter(path => limits.get(path) === 'none')
  const untold = matching(failure)
    ? hidden.filter(path => liesIn(view.root, path) && !told.has(path))
    : []
  const named = namedIn(`${command}\n${matching(refusedRead)}`).filter(path =>
    hidden.includes(path),
  )
  const closed = [...new Set([...named, ...untold])]
  for (const path of closed) told.add(path)
  if (closed.length > 0) notes.push(`It hides secrets and denied paths (${listed(closed)}).`)

  const paths = new Set(
    matching(absent)
      .match(/(?<![\w.])\/[^\s:'"`,)]+/g)
      ?.slice(0, 50),
  )
  const outside = [...paths].filter(path => !view.mounts.shows(path) && realPathOf(path))
  if (outside.length > 0)
    notes.push(
      `Outside the workspace it shows only the system's programs and toolchains, so not ${listed(outside)}.`,
    )

  const inTmp = command.match(/(?<![\w.])\/tmp\/[\w.-]+/g) ?? []
  if (!told.has('/tmp') && inTmp.some(path => view.mounts.around(path)?.type === 'private')) {
    told.add('/tmp')
    notes.push(
      `Its /tmp is its own, and file tools do not see it. They do see $TMPDIR, which is ${view.variables.TMPDIR}.`,
    )
  }

  if (hosts.size === 0 && matching(unreachable))
    notes.push(
      "Its network is its own: it reaches servers that sandboxed commands started, and other hosts only through the HTTP proxy in $https_proxy. This machine's ports are out of reach.",
    )
  return notes.length > 0 ? ['This command ran in a sandbox.', ...notes].join('\n') : undefined
}

function isWritable(path: string | undefined, { mounts }: View): boolean {
  if (path === undefined) return false
  return !isAbsolute(path) || ['writable', 'private'].includes(mounts.around(path)?.type ?? '')
}
