import {
  blame,
  changes,
  type Found,
  grep,
  plainNames,
  type Subcommand,
  summaries,
} from './git-printers.ts'
import { type Arguments, sortArguments } from './options.ts'
import type { Reader } from './reading.ts'

/** A subcommand that tells of names, if its arguments pass the test. */
const listing =
  (options: string, fits: (given: Arguments) => boolean = () => true): Subcommand =>
  args => {
    const given = sortArguments(args, options)
    return { readsOnly: given.known && fits(given), names: given.operands }
  }

/** With an operand and without `--list`, `branch` and `tag` create what they name. */
const refs = (options: string): Subcommand =>
  listing(
    `${options} --list --sort= --format= --contains= --merged= --no-merged= --points-at=`,
    given => given.operands.length === 0 || given.has('--list', '-l'),
  )

const verb = (verbs: RegExp, options = ''): Subcommand => {
  return listing(options, ({ operands }) => verbs.test(operands[0] ?? ''))
}

/** `-p` prints what `show` would. Its other forms can print any object. */
const catFile: Subcommand = args => {
  const { known, operands, has } = sortArguments(args, '-epst')
  if (!known || operands.length !== 1) return { readsOnly: false, opaque: true }
  return has('-p') ? changes('show')(['-s', ...operands]) : { readsOnly: true, names: operands }
}

/** A setting can make `show` print the changes, so their files always count as read. */
const stash: Subcommand = args => {
  if (args[0] !== 'show') return verb(/^list$/, '--oneline')(args)
  const { known, operands } = sortArguments(args.slice(1), `-p --patch ${summaries}`)
  const listing = ['stash', 'show', '--name-only', ...plainNames, ...operands]
  return { readsOnly: known, opaque: !known, prints: { listing, revisions: [] } }
}

const remote: Subcommand = args => ({
  ...verb(/^(get-url)?$/, '-v --verbose')(args),
  showsSettings: args.some(arg => /^(-v|--v|get-url$|show$)/.test(arg)),
})

/** Other settings can hold a token, and a second operand is a value to write. */
const harmlessSetting = /^(user\.(name|email)|init\.defaultBranch|core\.(autocrlf|hooksPath))$/i

const config: Subcommand = args => {
  const found = listing('--get', ({ operands }) => harmlessSetting.test(operands.join(' ')))(args)
  return { ...found, showsSettings: !found.readsOnly }
}

/** Forms that are not on the list, and print or pack files. */
const printing = new RegExp(
  `^(${[
    'annotate|archive|bundle|diff-.*|difftool|fast-export|format-patch|merge-tree|range-diff',
    'request-pull|unpack-file|whatchanged|stash list|reflog(?! (expire|delete|exists))',
    String.raw`(status|commit(?=.* --(dry|long)))( .*)? (-\w*v|--v)[^ ]*`,
    '(add|checkout|commit|reset|restore|stash)( .*)? (-[a-z]?[pei]|--patch|--int[^ ]*)',
  ].join('|')})( |$)`,
  's',
)

const subcommands = new Map<string, Subcommand>(
  Object.entries({
    diff: changes('diff'),
    show: changes('show'),
    log: changes('log'),
    grep,
    blame,
    // The letters after `-u` spell its values: `-uno`, `-uall`.
    status: listing('-bsz -unoal --short --branch --long --porcelain --untracked-files --ignored'),
    branch: refs('-alrv --all --remotes --verbose --show-current --no-color'),
    tag: refs('-ln0123456789'),
    remote,
    stash,
    config,
    'symbolic-ref': listing('-q --short', ({ operands }) => operands.length === 1),
    'for-each-ref': listing('--sort= --format= --count= --merged= --contains='),
    'cat-file': catFile,
    'count-objects': listing('-vH'),
    worktree: verb(/^list$/, '--porcelain'),
    reflog: verb(/^(show)?$/, '-0123456789 -n= --oneline --date='),
    'ls-files': listing(
      '-cdimosz --cached --modified --deleted --others --exclude-standard --directory --error-unmatch',
    ),
    'ls-tree': listing('-dlrtz --name-only'),
    'rev-parse': listing(
      `-q --abbrev-ref --short --verify --show-toplevel --show-prefix --git-dir --git-common-dir
      --is-inside-work-tree --symbolic-full-name`,
    ),
    'rev-list': listing('-n= --all --count --left-right --max-count= --no-merges'),
    'merge-base': listing('--is-ancestor --fork-point'),
    'show-ref': listing('--heads --tags'),
    'check-ignore': listing('-qv'),
    describe: listing('--tags --always --long --abbrev --dirty'),
    shortlog: listing('-ens --summary --numbered --all --no-merges --since='),
  }),
)

const harmlessOption = /^(-P|--no-pager|--no-optional-locks)$/
const harmlessOverride = /^(color\.\w+|core\.quotepath)=\w+$/i

/** Git's arguments, split at its subcommand. */
export function splitGit(args: readonly string[]): {
  readonly folders: readonly string[]
  /** No option in front of the subcommand changes what that reads or runs. */
  readonly plain: boolean
  readonly rest: readonly string[]
} {
  const folders: string[] = []
  let plain = true
  let at = 0
  for (let option = args[0]; option?.startsWith('-'); option = args[++at]) {
    const valued = /^(-[Cc]|--(git-dir|work-tree|namespace|config-env|attr-source))$/.test(option)
    const value = valued ? (args[++at] ?? '') : ''
    if (option === '-C') folders.push(value)
    else plain &&= option === '-c' ? harmlessOverride.test(value) : harmlessOption.test(option)
  }
  return { folders, plain, rest: args.slice(at) }
}

/** The subcommands of git that only read, and what its others are known to print. */
export const git: Reader = args => {
  const { folders, plain, rest } = splitGit(args)
  const found = subcommands.get(rest[0] ?? '')?.(rest.slice(1))
  const aliased = !plain && args.some(arg => /^(--config-env=)?alias\./i.test(arg))
  const unlisted = aliased || (!found?.readsOnly && printing.test(rest.join(' ')))
  if (!found && !unlisted) return undefined
  const { objects, prints, showsSettings, opaque, ...reading }: Partial<Found> = found ?? {}
  // Such an option can lead to another repository, or change what paths mean.
  const misled = !plain && [objects, prints, reading.contents].some(Boolean)
  return {
    ...reading,
    readsOnly: plain && reading.readsOnly === true,
    git: { folders, objects, prints, showsSettings, opaque: opaque || unlisted || misled },
  }
}
