import { type Arguments, argumentOf, sortArguments } from './options.ts'
import type { GitReading, Reading } from './reading.ts'
import { everything } from './searchers.ts'

/** What one subcommand does with its arguments. */
export type Found = Omit<Reading, 'git'> & Omit<GitReading, 'folders'>

/** Works that out. */
export type Subcommand = (args: readonly string[]) => Found

/** The options that show changes without their text. */
export const summaries =
  '--stat --shortstat --numstat --name-only --name-status --summary --compact-summary --dirstat --raw'
const looks = `-0123456789bMpsuUwWz ${summaries} --patch --no-patch --unified --color --no-color
  --word-diff --color-words --ignore-all-space --ignore-space-change --find-renames --no-renames
  --no-ext-diff --no-textconv --exit-code --quiet --check --oneline --graph --decorate --no-decorate
  --abbrev-commit --pretty --format --date= --left-right --count --abbrev --source --minimal
  --patience --histogram --ignore-blank-lines --function-context`
/** The options that choose commits and files. The others only say how those are shown. */
const choices = `-i -nGS= --cached --staged --merge-base --diff-filter= --all --branches --tags
  --remotes --merges --no-merges --first-parent --follow --reverse --max-count= --skip= --since=
  --after= --until= --before= --author= --committer= --grep= --topo-order --date-order --no-walk
  --cherry-pick --left-only --right-only`

/** The options with which git names each file once, in full. */
export const plainNames = ['-z', '--no-renames', '--no-relative']

/** `diff`, `show` and `log`, which can print the changes to any file. */
export const changes =
  (name: string): Subcommand =>
  args => {
    // Sorted as letters, `-12` would be two options.
    const counted = args.map(arg => arg.replace(/^-(?=\d+$)/, '--max-count='))
    const given = sortArguments(counted, `${looks} ${choices} --no-index --output=`)
    const writes = given.values('--output')
    const readsOnly = given.known && !given.has('--output')
    if (!given.has('--no-index')) return { readsOnly, writes, ...shownBy(name, given) }
    const traversal = { listing: everything, followsLinks: true }
    return { readsOnly, writes, contents: given.operands, traversal, opaque: !given.known }
  }

function shownBy(name: string, given: Arguments): Omit<Found, 'readsOnly'> {
  const { operands, beforeDashes = operands.length } = given
  const isObject = (operand: string, at: number): boolean =>
    name === 'show' && at < beforeDashes && /^[^:{]*:[^:/][^:]*$/.test(operand)
  const objects = operands.filter(isObject).map(operand => operand.replace(/^[^:]*:/, ''))
  const revisions = operands.slice(0, beforeDashes).filter((all, at) => !isObject(all, at))
  const paths = operands.slice(beforeDashes)
  const names = [...revisions, ...paths]
  if (objects.length > 0 && revisions.length === 0) return { names, objects, opaque: !given.known }
  // `show` prints a blob whole, whatever its options say, so its revisions are always checked.
  if (!printsPatch(name, given) && name !== 'show') return { names }

  // The listing splits each rename in two, so a filter on kinds of change would miss it. Without
  // the filter it lists more, unless the filter also chooses commits.
  const unfiltered = given.options.filter(option => option.name !== '--diff-filter')
  const opaque = !given.known || (given.has('--diff-filter') && name !== 'diff')
  const chosen = sortArguments(unfiltered.map(argumentOf), choices).options.map(argumentOf)
  const format = printsPatch(name, given) ? '--name-only' : '--no-patch'
  const listing = [name, ...chosen, format, ...plainNames, '--format=']
  listing.push(...revisions, ...(given.beforeDashes === undefined ? [] : ['--', ...paths]))
  return { names, objects, opaque, prints: { listing, revisions } }
}

function printsPatch(name: string, given: Arguments): boolean {
  const asked = '-p -u -U -W --patch --unified --word-diff --color-words --check --function-context'
  if (!given.known || given.has(...asked.split(' '))) return true
  return name !== 'log' && !given.has('-s', '--no-patch', ...summaries.split(' '))
}

/** `git grep`. */
export const grep: Subcommand = args => {
  const given = sortArguments(
    args,
    '-cEFhHiIlLnoPqvw -ABCem= --line-number --ignore-case --count --heading --break --name-only',
  )
  const skipped = given.has('-e') ? 0 : 1
  const names = given.operands.slice(skipped)
  const revisions = given.operands.slice(skipped, given.beforeDashes)
  const listing = ['ls-files', '-z', '--full-name', '--', ...names]
  const prints = { listing, revisions, workTreeOnly: true }
  return { readsOnly: given.known, names, prints, opaque: !given.known }
}

/** `git blame`. */
export const blame: Subcommand = args => {
  const { known, operands } = sortArguments(
    args,
    '-elnpstw -L= --porcelain --line-porcelain --date=',
  )
  return { readsOnly: known, contents: operands, opaque: !known }
}
