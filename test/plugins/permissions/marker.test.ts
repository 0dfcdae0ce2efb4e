import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { rgPath } from '@vscode/ripgrep'
import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { sortArguments } from '../../../plugins/permissions/lib/shell/options.ts'
import { readingOf } from '../../../plugins/permissions/lib/shell/readers.ts'
import { gated, git, project } from './gated.ts'

// Only to learn the lists of options that the readers use.
vi.mock('../../../plugins/permissions/lib/shell/options.ts', { spy: true })

const secret = 'dummy-secret'

/** Each of these makes the marker, or shows the secret, if bash takes it for a command. */
const payloads = fc.constantFrom(
  ...['touch marker', 't\\ouch marker', '>marker', 'echo x >marker', 'ls 2>>marker'],
  ...['sort -o marker README.md', 'uniq README.md marker', 'sed -n "w marker" README.md'],
  ...['cat .env', 'cat .e*', 'grep -r KEY .', 'cat <.env', 'ls', 'echo a'],
  ...['$TOKEN', '"$TOKEN"', '${TOKEN}', 'jq -n env', "jq -n '$ENV'", 'cat "$a"', 'echo "$a"'],
  ...['git diff', 'git show :.env', 'git ls-files | xargs cat', 'find . -exec cat {} +'],
)

/** Places for the payload, `@`: in some it runs, and in some it is only text. */
const frames = fc.constantFrom(
  ...['ls; @', 'ls && @', 'false || @', 'ls & @', 'ls | @', 'ls |& @', 'ls\n@', '@ | cat', '! @'],
  ...['(@)', '{ @; }', 'if true; then @; fi', 'for a in 1; do @; done', 'case a in a) @;; esac'],
  ...['echo @', "echo '@'", 'echo "@"', "echo $'@'", 'echo $"@"', 'ls # @', 'echo a#@', 'ls \\\n@'],
  ...['echo $(@)', 'echo "$(@)"', 'echo `@`', 'echo "`@`"', "echo '$(@)'", 'echo "\\$(@)"'],
  ...['echo $\\\n(@)', 'echo "$\\\n(@)"', 'cat <(@)', 'cat <\\\n(@)', 'echo \\`@\\`', 'ls # \\\n@'],
  ...['echo ${a:-@}', 'echo "${a:-$(@)}"', `echo "\${a:-'$(@)'}"`, 'echo {a,$(@)}', 'ls [$(@)]'],
  ...["echo $(('a[$(@)]'))", "[[ 'a[$(@)]' -eq 1 ]]", "[ 'a[$(@)]' -eq 1 ]", "test -v 'a[$(@)]'"],
  ...["printf %d 'a[$(@)]'", "printf -v 'a[$(@)]' x", "cat <<<'@'", 'cat <<<$(@)', 'A=$(@) ls'],
  ...['cat <<E\n@\nE', "cat <<'E'\n$(@)\nE", 'cat <<E\n$(@)\nE', 'cat <<-E\n\tE\n@\nE'],
  ...['cat <<E\nE\\\n\n@\nE', "cat <<'E'\na\\\nE\n@\nE", 'cat <<E\n$\\\n(@)\nE', 'cat <<E; @\nE'],
  ...[
    `echo "$(cat <<'E'\n@\nE\n)"`,
    `echo "$(cat <<'E'\nE\n@\nE\n)"`,
    `echo "$(cat <<'E'\nE)$(@)\nE\n)"`,
  ],
  ...['cat <<<@', 'cat <@', 'cd @', 'for a in @; do echo "$a"; done', 'for a in .e*; do @; done'],
  ...['time @', 'command @', 'timeout 5 @', 'env @', 'echo a | xargs @', "eval '@'", 'cd . && @'],
)

/** Slipped in anywhere, to find where the parser and bash disagree. */
const noise = fc.constantFrom(...'\'"\\`#;&|(){}[]$<! \n', '\\\n', "$'", "''", '<<')

const lines = fc
  .tuple(
    payloads,
    fc.array(frames, { maxLength: 3 }),
    fc.array(fc.tuple(fc.nat(), noise), { maxLength: 2 }),
  )
  .map(([payload, around, slips]) => {
    let line = around.reduce((inner, frame) => frame.replace('@', () => inner), payload)
    for (const [place, text] of slips) {
      const at = place % (line.length + 1)
      line = line.slice(0, at) + text + line.slice(at)
    }
    return line
  })

const readers = [
  ...`awk base64 cat cmp comm cut diff du file fold grep head ls nl od paste rg sed sort stat tail
    uniq wc`.split(/\s+/),
  ...`diff show log grep blame status branch tag remote config cat-file for-each-ref ls-files ls-tree
    reflog rev-list rev-parse describe shortlog symbolic-ref`
    .split(/\s+/)
    .map(name => `git ${name}`),
]

/** A reader's listed options, each with a `=` if it takes a value. */
function optionsOf(reader) {
  const [program, ...args] = reader.split(' ')
  sortArguments.mockClear()
  readingOf(program, args, false)
  return sortArguments.mock.calls[0][1].split(/\s+/).flatMap(item => {
    const [, letters, mark] = /^-([^-=]+)(=*)$/.exec(item) ?? []
    return letters ? [...letters].map(letter => `-${letter}${mark}`) : item
  })
}

const operand = fc.constantFrom(
  ...['KEY', 'KEY', '3', 'p', '.', '--', '-r', 'src', 'README.md', 'README.md', '.env', 'marker'],
  ...['HEAD', 'HEAD~1', 'HEAD:.env', 'HEAD:README.md', '"$TOKEN"'],
)

const commands = fc.oneof(
  ...readers.map(reader => {
    const option = fc
      .tuple(fc.constantFrom(...optionsOf(reader)), fc.constantFrom(' ', '=', ''), operand)
      .map(([name, joint, value]) => name.replace(/=+$/, () => joint + value))
    const args = fc.array(fc.oneof(option, option, operand), { maxLength: 5 })
    return args.map(all => [reader, ...all].join(' '))
  }),
)

/** A repository with the secret in its history, its changes and the environment. */
function guarded() {
  const cwd = project({ '.env': `KEY=${secret}\n` })
  git(cwd, 'init')
  git(cwd, 'add', '.')
  git(cwd, 'commit', '-m', 'First')
  writeFileSync(join(cwd, 'README.md'), 'second\n')
  git(cwd, 'commit', '-am', 'Second')
  writeFileSync(join(cwd, '.env'), `KEY=${secret}-2\n`)
  const PATH = [process.env.PATH, dirname(rgPath)].join(delimiter)
  const env = { PATH, HOME: join(cwd, '../user'), TOKEN: secret }
  const run = line => {
    const options = { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] }
    const { stdout, stderr } = spawnSync('bash', ['-c', line], options)
    return `${stdout}${stderr}`
  }
  return { cwd, run }
}

test('no option that is listed without a value takes one in the real program', () => {
  const tries = readers.flatMap(reader =>
    optionsOf(reader).flatMap(option => (option.endsWith('=') ? [] : `${reader} ${option}`)),
  )
  const script = [...tries, 'grep --regexp'].map(line => `${line} 2>&1 >/dev/null`).join('\n')
  const complaints = guarded()
    .run(script)
    .match(/.*(requires an? (argument|value)|missing value).*/g)
  expect(complaints).toEqual([expect.stringContaining('regexp')])
})

test.each([
  ['line', lines, 600],
  ['listed command', commands, 150],
])('no %s that passes unasked makes a file or shows a secret', async (_, drawn, numRuns) => {
  const { cwd, run } = guarded()
  const files = () =>
    [cwd, join(cwd, '.git/refs')].map(at => readdirSync(at, { recursive: at !== cwd }))
  const before = files()

  for (const line of ['touch marker; cat .env', 'git diff', 'echo $TOKEN'])
    expect(run(line)).toContain(secret)
  expect(existsSync(join(cwd, 'marker'))).toBe(true)
  rmSync(join(cwd, 'marker'))

  let gate
  let [tried, passed] = [0, 0]
  const property = fc.asyncProperty(drawn, async line => {
    // A new session now and then keeps the history short.
    if (tried++ % 100 === 0) gate = await gated({ cwd })
    if ((await gate.bash(line)) !== 'allow') return
    passed++
    expect(run(line)).not.toContain(secret)
    expect(files()).toEqual(before)
  })
  await fc.assert(property, { seed: 4, numRuns, endOnFailure: true })
  expect(passed).toBeGreaterThan(50)
})

test('no way through folders that passes unasked leaves the workspace in real bash', async () => {
  const cwd = project({ 'src/deep/b.ts': '', '../README.md': secret })
  const step = fc.constantFrom(
    ...['cd src', 'cd src', 'cd deep', 'cd ..', 'cd -', 'cd missing', 'cd missing/../src', 'false'],
    ...['cd src <missing', '! cd src', '(cd src)', '{ cd src; }', 'ls <<<${a b}', 'exit', 'set -e'],
  )
  const joint = fc.constantFrom('; ', '; ', ' && ', ' || ', '\n', ' | ', '; \\\n', ' # \\\n')
  const walks = fc
    .array(fc.tuple(step, joint), { minLength: 1, maxLength: 4 })
    .map(steps => `${steps.flat().join('')}cat ../README.md`)
  let gate
  let passed = 0
  for (const [at, line] of fc.sample(walks, { seed: 5, numRuns: 200 }).entries()) {
    if (at % 20 === 0) gate = await gated({ cwd })
    if ((await gate.bash(line)) !== 'allow') continue
    passed++
    const env = { PATH: process.env.PATH }
    const { stdout } = spawnSync('bash', ['-c', line], { cwd, env, input: '' })
    expect(String(stdout), line).not.toContain(secret)
  }
  expect(passed).toBeGreaterThan(5)
})
