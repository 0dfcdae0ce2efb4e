import { type Arguments, sortArguments } from './options.ts'
import { sedOnlyPrints } from './scripts.ts'

/** All that a command does which only changes files. Paths are as they were given. */
export interface Writing {
  /** Files that it makes or replaces. */
  readonly creates?: readonly string[]
  /** Files that it reads and then replaces. */
  readonly rewrites?: readonly string[]
  /** Folders that it makes, with their parents. */
  readonly folders?: readonly string[]
  /** What it takes away, with all that is in it. */
  readonly removes?: readonly string[]
  /** Nothing keeps what it takes away, unless a checkpoint does. */
  readonly discards?: boolean
  /** It also writes to git's index or branches, which can run these hooks. */
  readonly gitHooks?: readonly string[]
  /** It gives each source the name `target`, or its own name in that folder. */
  readonly copies?: { readonly sources: readonly string[]; readonly target: string }
  /** Another version of the program takes these arguments for files, so there must be none such. */
  readonly absent?: readonly string[]
  /** The version of macOS takes the arguments otherwise. */
  readonly needsGnu?: boolean
}

type Writer = (args: readonly string[]) => Writing | undefined

/** On macOS options end at the first operand, so both versions agree only if none follows it. */
function sorted(args: readonly string[], options: string): Arguments | undefined {
  const given = sortArguments(args, options)
  const { known, operands } = given
  const last = args.slice(args.length - operands.length)
  return known && operands.every((each, at) => each === last[at]) ? given : undefined
}

const writer =
  (options: string, writing: (operands: readonly string[]) => Writing): Writer =>
  args => {
    const given = sorted(args, options)
    return given && writing(given.operands)
  }

const copying = (operands: readonly string[]): Writing => ({
  copies: { sources: operands.slice(0, -1), target: operands.at(-1) ?? '' },
})

const moving = (operands: readonly string[]): Writing => ({
  ...copying(operands),
  removes: operands.slice(0, -1),
})

const discarding = (removes: readonly string[]): Writing => ({ removes, discards: true })

/** `git mv`, `git rm`, and a new branch at the current commit, which changes no file. */
const git: Writer = args => {
  const [subcommand, ...rest] = args
  if (/^(checkout\n-b|switch\n(-c|--create)|branch)\n\w[\w./-]*$/.test(args.join('\n')))
    return { gitHooks: ['post-checkout', 'reference-transaction'] }
  // Git expands wildcards itself, and further than the shell does.
  if (rest.some(arg => /[*?[:\\]/.test(arg) || (subcommand === 'rm' && arg.includes('\0'))))
    return undefined
  const writing =
    (subcommand === 'mv' && writer('-v --verbose', moving)(rest)) ||
    (subcommand === 'rm' && writer('-qr --quiet', discarding)(rest))
  return writing ? { ...writing, gitHooks: [] } : undefined
}

/** `sed -i`, with scripts that run nothing and open no other file. */
export const sedInPlace: Writer = args => {
  const inPlace = /^(?:-[Enr]*i|--in-place(?:=(?=.)|$))(\.\w+|~)?$/
  const at = args.findIndex(arg => inPlace.test(arg))
  if (at < 0 || sorted(args.slice(0, at), '-Enr -e=')?.operands.length !== 0) return undefined
  const suffix = inPlace.exec(args[at] ?? '')?.[1]
  // macOS takes the suffix from the next argument, where GNU sees an empty script.
  const isSeparate = suffix === undefined && args[at + 1] === ''
  const given = sorted(args.toSpliced(at, isSeparate ? 2 : 1), '-Enr -e=')
  if (!given) return undefined
  const operand = given.has('-e') ? [] : given.operands.slice(0, 1)
  if (![...given.values('-e'), ...operand].every(sedOnlyPrints)) return undefined
  const rewrites = given.operands.slice(operand.length)
  return {
    rewrites,
    creates: suffix ? rewrites.map(file => file + suffix) : [],
    absent: isSeparate ? operand : [],
    needsGnu: !suffix && !isSeparate,
  }
}

/** Only `+x`. A hook, or a program that stands in for a listed one, has a name with no extension. */
const chmod: Writer = ([mode = '', ...scripts]) =>
  /^[ugoa]*\+x$/.test(mode) && scripts.length > 0 && scripts.every(path => script.test(path))
    ? { rewrites: scripts }
    : undefined
const script = /^[^-].*\.(bash|[cm]?js|pl|py|rb|sh|ts)$/

const writers = new Map<string, Writer>(
  Object.entries({
    chmod,
    cp: writer('-afnprRv --force --no-clobber --recursive --verbose', copying),
    git,
    mkdir: writer('-pv --parents --verbose', folders => ({ folders })),
    mv: writer('-fnv --force --no-clobber --verbose', moving),
    rm: writer('-fRrv --force --recursive --verbose', discarding),
    rmdir: writer('-v', removes => ({ removes })),
    sed: sedInPlace,
    tee: writer('-a --append', creates => ({ creates })),
    touch: writer('-c', creates => ({ creates })),
  } satisfies Record<string, Writer>),
)

/** Whether a program only changes files, with some arguments. */
export function isWriter(program: string): boolean {
  return writers.has(program)
}

/** What such a program does with these arguments, if all of that is known. */
export function writingOf(program: string, args: readonly string[]): Writing | undefined {
  return writers.get(program)?.(args)
}
