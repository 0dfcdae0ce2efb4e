import { buffer } from 'node:stream/consumers'
import { TaploopError } from 'taploop'
import { tail, type WorkspaceService, withDeadline } from 'taploop/kit'
import { guardedGit } from 'taploop/kit/permissions'
import { withoutProjectCode } from 'taploop/kit/workspace'

/**
 * `g` is git in the user's repository, for commands that never convert a file. `raw` is git in a
 * repository that lasts for one script and has no settings, so that it takes files byte for byte
 * and can run no filter. Its objects are kept in a tree's state folder, apart from the user's.
 * `files` passes on the names of files and links that lie behind no link, and gives folders to `$1`.
 * It reads them from a file, since bash reads a pipe byte by byte. `unfiltered` runs `g` or `own`
 * with every filter turned off.
 */
const prelude = String.raw`set -eo pipefail
unset CDPATH GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
tree=$1 state=$1.state
shift
g() { ${guardedGit} "$@"; }
own() { g --git-dir="$tree/.git" --work-tree="$tree" "$@"; }
plain() { GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 g "$@"; }
raw() { GIT_OBJECT_DIRECTORY=$state/objects plain --git-dir="$temp" --work-tree=. "$@"; }
commit() { g -c user.name=Taploop -c user.email=taploop@localhost commit-tree --no-gpg-sign "$@"; }
unfiltered() {
  local key off=(-c core.safecrlf=false)
  "$1" config -z --name-only --list > "$temp/keys-$1"
  while IFS= read -r -d '' key; do [[ $key != filter.* ]] || off+=("--config-env=$key=NONE"); done < "$temp/keys-$1"
  NONE= "$1" "${'$'}{off[@]}" "${'$'}{@:2}"
}
begin() {
  temp=$(mktemp -d)
  trap 'rm -rf "$temp"' EXIT
  plain init -q --bare --template= --object-format="$1" "$temp"
  mkdir "$temp/info"
  echo '* -text -filter -ident -working-tree-encoding' > "$temp/info/attributes"
}
files() {
  cat > "$temp/names"
  while LC_ALL=C IFS= read -r -d '' path; do
    above=$path
    while [[ $above == */* ]]; do above=${'$'}{above%/*}; [[ ! -L $above ]] || continue 2; done
    if [[ -f $path || -L $path ]]; then printf '%s\0' "$path"; elif [[ -d $path ]]; then "$1" "$path"; fi
  done < "$temp/names"
}
`

const maxMs = 300_000

/** What a script works on. It gets `args` from `$1` on. */
export interface Run {
  readonly cwd: string
  /** The top of a work tree. */
  readonly tree?: string
  readonly args?: readonly string[]
  readonly input?: Uint8Array
  readonly signal?: AbortSignal
}

/** Runs a script in the workspace, and gives what it printed. */
export async function git(workspace: WorkspaceService, script: string, run: Run): Promise<Buffer> {
  const { cwd, tree = '', args = [], input, signal = new AbortController().signal } = run
  const child = await workspace.spawn({
    program: 'bash',
    args: ['--noprofile', '--norc', '-c', prelude + script, 'git', tree, ...args],
    env: await withoutProjectCode(workspace.env, workspace),
    cwd,
    input,
  })
  const failure = (why: string): TaploopError =>
    new TaploopError('worktree_failed', `Git failed in ${cwd}: ${why}`)
  try {
    const [{ code }, output, complaint] = await withDeadline(
      maxMs,
      failure(`it took over ${maxMs / 1000} seconds.`),
      signal,
      () => Promise.all([child.exited, buffer(child.stdout), buffer(child.stderr)]),
    )
    if (code !== 0) throw failure(tail(complaint.toString().trim(), 1000) || 'it was stopped.')
    return output
  } catch (error) {
    await child.stop()
    throw error
  }
}

/** The fields of an output in which each ends with NUL. */
export function fieldsOf(output: Buffer, encoding: BufferEncoding = 'utf8'): string[] {
  return output.toString(encoding).split('\0').slice(0, -1)
}
