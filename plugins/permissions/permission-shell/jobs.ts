import { isGrave, oneOf } from './risks.ts'

/** Programs that do one job, so their name alone says what is granted. */
export const checkers = oneOf(`ava black compileall ctest eslint flake8 gofmt gofumpt goimports
  isort jest mocha mypy oxlint phpunit prettier py_compile pylint pyright pytest rspec rubocop
  rustfmt shellcheck staticcheck stylelint tsc tsgo unittest vitest vue-tsc`)

const anyOf = (...patterns: readonly string[]): RegExp => new RegExp(`^(${patterns.join('|')})$`)
const buildNames = 'build|check|compile|fmt|format|lint|test|typecheck'

/** The subcommands with which a tool builds, tests or checks a project. */
const builds = anyOf(
  String.raw`(npm|pnpm|yarn|bun) (test|run (${buildNames})(:[\w-]+)?)|(pnpm|yarn) (${buildNames})`,
  'go (build|doc|fmt|list|test|vet|mod (graph|tidy|verify|why)|tool cover)',
  'cargo (bench|build|check|clippy|doc|fmt|metadata|nextest run|test|tree)',
  `(biome|deno|dotnet|mix|ruff|swift|zig) (${buildNames})|mix (credo|dialyzer)`,
)

const otherJobs = anyOf(
  String.raw`(npm|pnpm|yarn|bun) run [a-zA-Z][\w:-]*|cargo run|go generate`,
  '(golangci-lint|pre-commit) run|playwright test|(vite|next) build|pip3? (freeze|list|show)',
)

/** Words that only say where to find the program after them. */
export const runner =
  /^(npx|bunx|python[\d.]* -m|(uv|poetry|pipenv|pdm) run|(npm|pnpm|bundle) exec|pnpm|yarn) /

/** Whether a prefix names a well-known job, which is the same job in each of a project's folders. */
export function isCommonJob(prefix: string): boolean {
  if ([builds, otherJobs, checkers].some(list => list.test(prefix))) return true
  return runner.test(prefix) && isCommonJob(prefix.replace(runner, ''))
}

/** A program that the project has built, or a script of its own, but no stub of a general tool. */
export const ownExecutable =
  /^\.\/(?!bin\/(bundle|console|pip3?|rails|rake)$)((bin|build|dist|target\/(debug|release))\/\w[\w-]*|[\w/-]+\.sh)$/

/** Jobs that are others in each folder. Git's are, since a folder can be made a repository with hooks. */
const localJobs = anyOf(
  String.raw`git (add|commit)|go run \.\S*`,
  String.raw`(python[\d.]*|node|tsx|ruby|(ba)?sh) (?!\S*manage\.py$)[^/]\S*`,
  // Django's other subcommands change a database.
  String.raw`python[\d.]* \S*manage\.py (check|makemigrations|showmigrations|test)`,
)

/** The prefixes that are worth granting for a command, without a model's proposal. */
export function commonPrefixes(words: readonly string[]): string[] {
  const starts = words.slice(0, 6).map((_, at) => words.slice(0, at + 1).join(' '))
  return starts.filter(start => {
    const bare = start.replace(/^(\.\/)?(\.?venv\/bin|node_modules\/\.bin)\//, '')
    const isOwn = localJobs.test(bare.replace(runner, '')) || ownExecutable.test(start)
    // The arguments of `deploy.sh` say where to.
    return (
      (isCommonJob(bare) || isOwn) &&
      !isGrave(['', ...start.replace('target/release/', '').split(/[ ./]/)])
    )
  })
}

/** A tool that takes a list of goals. Any word may be one more, so each must be known. */
interface GoalList {
  readonly program: RegExp
  /** The goals that build, test or check, and the options that choose no other code or place. */
  readonly word: RegExp
  /** Such options, if the next word is their value. */
  readonly valued: RegExp
}

const goalLists: readonly GoalList[] = [
  {
    program: /^(mvn|(\.\.?\/)+mvnw)$/,
    word: anyOf(
      'clean|compile|package|test|test-compile|validate|verify|dependency:(analyze|list|tree)',
      '(checkstyle|pmd|spotbugs|spotless):check|spotless:apply|jacoco:report',
      String.raw`-[BeoqUX]|-(amd?|fae|ntp)|-T\d+C?|--(batch-mode|no-transfer-progress|offline|quiet)`,
      String.raw`-D((it\.)?test|skip(Tests|ITs)|(surefire\.)?failIfNo\w+|maven\.test\.skip)(=.*)?`,
    ),
    valued: /^(-pl|-T|--projects)$/,
  },
  {
    program: /^(gradle|(\.\.?\/)+gradlew)$/,
    word: anyOf(
      String.raw`(:?\w[\w-]*:)*:?((assemble|check|compile|ktlint|lint|spotless|test)([A-Z]\w*)?|\w+Test)`,
      String.raw`(:?\w[\w-]*:)*:?(build|checkstyle\w+|classes|clean|dependencies|detekt|jar|projects|tasks)`,
      '-[iqsS]|--(all|continue|info|no-daemon|offline|quiet|rerun(-tasks)?|stacktrace)',
      '--(console|tests)=.*',
    ),
    valued: /^(-x|--console|--tests)$/,
  },
  {
    program: /^(make|just)$/,
    word: anyOf(
      String.raw`(all|tests|vet|${buildNames})([_-](all|check|fast|fix|integration|race|unit))?|-[Bks]|-j\d*`,
    ),
    valued: /^-j$/,
  },
]

/** Whether a program takes a list of goals, so that no prefix of it names one job. */
export function takesGoals(program: string): boolean {
  return goalLists.some(list => list.program.test(program))
}

/** Runners that take a program from the project's own environment, and download none by its name. */
const environment = /^((uv|poetry|pipenv|pdm) run|bundle exec) /

/** The tool whose grant to build, test and check would cover a command. */
export function builderOf(words: readonly string[]): string {
  return environment.exec(words.slice(0, 3).join(' '))?.[1] ?? words[0] ?? ''
}

/** Whether a command only builds, tests or checks, by the goals or else the subcommand that it names. */
export function onlyBuilds(words: readonly string[], fits: (prefix: string) => boolean): boolean {
  const [program = '', ...args] = words
  const list = goalLists.find(each => each.program.test(program))
  const isBuild = (prefix: string): boolean => {
    const job = prefix.replace(environment, '')
    return builds.test(job) || (job !== prefix && checkers.test(job))
  }
  if (!list) return commonPrefixes(words).some(prefix => isBuild(prefix) && fits(prefix))
  const isValue = (arg: string, at: number): boolean =>
    list.valued.test(args[at - 1] ?? '') && (args[at - 1] === '-j' ? /^\d+$/ : /^[^-]/).test(arg)
  const known = args.every(
    (arg, at) => list.word.test(arg) || list.valued.test(arg) || isValue(arg, at),
  )
  // With no goal, the project's default may be any.
  const goals = args.filter((arg, at) => !arg.startsWith('-') && !isValue(arg, at))
  const pieces = goals.flatMap(goal => goal.split(/(?=[A-Z])/)).map(piece => piece.toLowerCase())
  return known && goals.length > 0 && !isGrave([program, ...pieces])
}
