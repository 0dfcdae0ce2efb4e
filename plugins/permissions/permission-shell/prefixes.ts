import { basename } from 'node:path'
import { isReader, programOf } from 'taploop/kit/permissions'
import { checkers, isCommonJob, ownExecutable, runner, takesGoals } from './jobs.ts'
import { isGrave, oneOf } from './risks.ts'

const interpreters =
  /^((ba|z|da|k|a|c|fi)?sh|python[\d.]*|py|node|tsx|ts-node|ruby|perl|php|lua|rscript)$/

/** Programs whose operands are files, hosts, queries or commands, and never a subcommand. */
const takesAnything = oneOf(`alias at chgrp chmod chown chroot command cp crontab curl ed eval exec
  expect export flock ftp gawk gdb gzip install ionice kill killall ln mkdir mount mv mysql nc ncat
  nice nohup nsenter open osascript parallel patch pkill powershell psql pwsh cmd redis-cli rmdir
  duckdb mariadb mongo mongosh rsync scp screen script sftp socat source sqlite3 ssh stdbuf strace taskset tar tee telnet time
  timeout tmux touch trap unshare unzip vi vim watch wget wsl xargs zip env sudo doas setsid busybox`)

/** Git's other subcommands can discard work, set configuration or run a given command. */
const gitSubcommands = oneOf(
  'add cherry-pick commit diff fetch log merge pull revert status switch',
)

/** npm takes abbreviations, such as `exe` for `exec`, so only these are known. */
const npmSubcommands = oneOf('audit ci exec i install ls outdated start t test view')

/** Commands whose next word is a group of subcommands. */
const grouped =
  /^(aws|az|gcloud|gh|glab|kubectl|(docker|podman)(?= (buildx|compose|container|image|volume)))\b/

/** Programs that manage a repository, packages, a machine or a cloud, so one use says little of the next. */
const broad = oneOf(`apt(-get)? aws az brew bun conda deno docker dotnet fly(ctl)?
  gcloud gh git glab go helm heroku kubectl npm pip3? pnpm podman poetry pulumi systemctl terraform
  tofu uv vercel yarn`)

/** Words after which comes a command, a package, code or a setting. */
const runs = oneOf(
  'api config create dlx do eval exec explore foreach init run run-script shell ssh task x',
)

/** Options and variables by which a granted program would run or write something else. */
const diverts =
  /^[A-Z_]+=|(^|=)~|^--?(node-options|require|import|loader|output|upl|prefix|registry)|^-[\w-]*(exec|eval|shell|config|command|-pack|tool\b)/

/** A package manager has hundreds of settings, and takes each as an option, however shortened. */
const packageOption =
  oneOf(`-[DEFqrsw] --(all|dev|dry-run|frozen-lockfile|if-present|ignore-scripts)
  --(json|no-audit|no-fund|offline|quiet|recursive|save-dev|save-exact|silent|verbose|workspaces)
  --(depth|filter|omit|workspace)(=.*)?`)

/** Whether a package manager is given an option that is not known. After `--`, none is its own. */
function setsUnknown([name = '', ...args]: readonly string[]): boolean {
  if (!/^(npm|pnpm|yarn|bun)$/.test(programOf({ text: name, value: name }))) return false
  const own = args.includes('--') ? args.slice(0, args.indexOf('--')) : args
  return own.some(arg => arg.startsWith('-') && !packageOption.test(arg))
}

/** Whether a grant of `prefix` may let a command with these words pass. */
export function fitsPrefix(prefix: string, words: readonly string[]): boolean {
  const start = prefix.split(' ')
  if (!start.every((word, at) => /^[\w@./:+-]+$/.test(word) && word === words[at])) return false
  const rest = words.slice(start.length)
  if (rest.some(word => diverts.test(word)) || setsUnknown(words)) return false
  return (isCommonJob(prefix) || namesOneJob(start)) && !isGrave(words)
}

/** Subcommands whose arguments say what is fetched, sent or changed elsewhere. */
const farReaching = oneOf(
  'add apply cp fetch get i install login mv pull push send sync up upgrade',
)

/** Subcommands that commonly only report. */
const reporting = oneOf('diff info list logs ls outdated ps search show status tree view')

/** Subcommands that commonly build or check what is in the project. */
const building = oneOf('build check codegen compile fmt generate lint test validate')

/** Subcommands that commonly act on something that runs, or on data, so it matters which. */
const operating = oneOf(`approve cancel clean clear disable down enable flush import load merge
  migrate promote reload remove rename reset restart restore revert revoke rollback rollout scale
  seed set start stop submit undo upload write`)

/** Subcommands that an option may make show a secret, as in `gh auth status -t`. */
const credentials = oneOf('auth credentials? secrets? tokens?')

/** Programs whose further arguments choose a secret to show, or more tasks to run. */
const takesMore = oneOf(`bw doppler gopass keyring lpass op pass secret-tool security vault
  ant grunt gulp inv invoke lein mage mill ninja rails rake sbt turbo`)

/**
 * A command's program and subcommand, if both were granted before. A mild subcommand needs less:
 * that it reports or builds.
 */
export function subcommandPrefixes(words: readonly string[], granted: readonly string[]): string[] {
  const wasGranted = (length: number): boolean =>
    granted.some(command => `${command} `.startsWith(`${words.slice(0, length).join(' ')} `))
  const launcher = runner.exec(words.slice(0, 3).join(' '))?.[1]?.split(' ') ?? []
  // `yarn x` is both a subcommand and a way to run `x`.
  return [...new Set([0, launcher.length])].flatMap(at => {
    const [program = '', second = ''] = words.slice(at)
    if (takesGoals(program) || !isSubcommand(second, program)) return []
    // In `supabase db diff`, the verb shows that `db` is a group, which also holds `reset`.
    const isVerb = (word = ''): boolean => reporting.test(word) || building.test(word)
    const isGroup = !isVerb(second) && !runs.test(second) && isVerb(words[at + 2])
    const end = at + (isGroup || grouped.test(`${program} ${second}`) ? 3 : 2)
    const subcommand = words.slice(at + 1, end)
    // The next word too, since `uv pip` would stand for `uv pip install`.
    const verbs = [...subcommand.flatMap(word => word.split(/[.:_-]/)), words[end] ?? '']
    if ([...subcommand, words[end] ?? ''].some(word => farReaching.test(word))) return []
    const isMild =
      !takesMore.test(basename(program)) &&
      !verbs.some(verb => credentials.test(verb)) &&
      !verbs.some(verb => operating.test(verb) || farReaching.test(verb))
    const verb = subcommand.at(-1)?.split('.').at(-1) ?? ''
    const isUsual = reporting.test(verb) || (!broad.test(basename(program)) && building.test(verb))
    const length = (isMild && isUsual) || wasGranted(end) ? end : undefined
    // The first may name no job, as `npm run` does not.
    return [length, wasGranted(end + 1) ? end + 1 : undefined].flatMap(each =>
      each ? words.slice(0, each).join(' ') : [],
    )
  })
}

/**
 * The prefixes that a grant of one stands for. Only `pytest` also covers the longer spelling, since
 * `npx tsc` may download a package, and `python -m black` runs a `black.py` in the current folder.
 */
export function spellingsOf(prefix: string): string[] {
  const [, launcher, job = prefix] = /^(npx|python3? -m) (.+)$/.exec(prefix) ?? []
  if (!isCommonJob(job)) return [prefix]
  const isModule = launcher?.startsWith('python') || job === 'pytest'
  return [prefix, job, ...(isModule ? [`python -m ${job}`, `python3 -m ${job}`] : [])]
}

/** Whether these words settle what runs, whatever follows them. */
function namesOneJob(words: readonly string[]): boolean {
  const [name, second = '', third = ''] = words
  if (name === undefined) return false
  const program = programOf({ text: name, value: name })
  if (checkers.test(program)) return true
  if (/^(npx|bunx|pnpx|uvx)$/.test(program)) return namesOneJob(words.slice(1))
  if (interpreters.test(program))
    return second === '-m' ? namesOneJob(words.slice(2)) : /^(?!-).*\w\.\w+$/.test(second)
  if (program === 'git') return gitSubcommands.test(second)
  if (/^(npm|pnpm|yarn|bun)$/.test(program) && second === 'run') return isSubcommand(third)
  if (program === 'npm' && !npmSubcommands.test(second)) return false
  if (program === 'go' && second === 'run') return third.startsWith('.')
  if (isReader(program) && !/^(cargo|go|java|npm)$/.test(program)) return false
  if (takesAnything.test(program)) return false
  if (ownExecutable.test(name)) return true

  // To a package manager, `create` runs a package.
  const at = words.findIndex(word => runs.test(word) && (word !== 'create' || broad.test(program)))
  if (at >= 0)
    return (
      /^(npm|pnpm|yarn|uv|poetry|pipenv|pdm|bundle)$/.test(program) &&
      namesOneJob(words.slice(at + 1))
    )
  // A package manager also runs any installed program that it is given by name.
  if (interpreters.test(second) || takesAnything.test(second.replace(/^install$/, ''))) return false
  return (
    isSubcommand(second, program) && (!grouped.test(`${program} ${second}`) || isSubcommand(third))
  )
}

/** Mix has dots in the names of its tasks, where another program would be given a file. */
function isSubcommand(word: string, program?: string): boolean {
  return /^[a-z][\w:-]*$/i.test(program === 'mix' ? word.replaceAll('.', ':') : word)
}
