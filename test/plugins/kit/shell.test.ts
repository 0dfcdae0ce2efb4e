import { execFileSync } from 'node:child_process'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { matchesWildcard } from '../../../plugins/kit/wildcard.ts'
import { warnings } from '../../../plugins/permissions/lib/shell/flags.ts'
import { parseLine } from '../../../plugins/permissions/lib/shell/parse.ts'
import { tempFolder } from '../../support/fixtures.ts'

const valuesOf = command => command.words.map(word => word.value)

test('a word that is said to be known is what bash makes of it', async () => {
  const pieces = fc.constantFrom(
    ...'ab.,{}\\\'"$= ',
    '..',
    '{a,b}',
    "$'\\n'",
    '""',
    '\\\n',
    '"\\a"',
  )
  const texts = fc.array(pieces, { maxLength: 7 }).map(all => all.join(''))
  const known = []
  for (const text of fc.sample(texts, { seed: 8, numRuns: 3000 })) {
    const line = `show ${text} end`
    const { commands, warnings } = await parseLine(line)
    const values = valuesOf(commands[0])
    if (commands.length === 1 && warnings.length === 0 && !values.includes(undefined))
      known.push({ line, values })
  }
  const script = [
    'show() { printf "<%s>" show "$@"; printf "\\0"; }',
    ...known.map(({ line }) => line),
  ]
  const shown = execFileSync('bash', { input: script.join('\n'), cwd: tempFolder() })
    .toString()
    .split('\0')
  expect(known.length).toBeGreaterThan(1000)
  for (const [at, { line, values }] of known.entries())
    expect(values.map(value => `<${value}>`).join(''), line).toBe(shown[at])
})

test('a quoted here-document in cat is literal text', async () => {
  const body = 'fix(parser): keep `$(this)` and "that"\n\n1) as it is'
  const { commands, warnings } = await parseLine(`git commit -m "$(cat <<'EOF'\n${body}\nEOF\n)"`)
  expect([commands.map(valuesOf), warnings]).toEqual([[['git', 'commit', '-m', body]], []])
})

test.each([
  `"$(cat <<EOF\na\nEOF\n)"`,
  `$(cat <<'EOF'\na\nEOF\n)`,
  `"$(cat <<'EOF' .env\na\nEOF\n)"`,
  `"$(cat <<'EOF'\na\nEOF\nls\n)"`,
  `"$(cat <<'EOF'\n)$(ls)\nEOF\n)"`,
])('%j is substitution', async word => {
  expect((await parseLine(`echo ${word}`)).warnings).toContain(warnings.substitution)
})

test('a destructive command is flagged only in a chain', async () => {
  const flagged = async line => (await parseLine(line)).warnings.includes(warnings.destructive)
  for (const line of ['cd a && rm -r b', 'ls | xargs -n1 rm', 'git fetch; git reset --hard'])
    expect(await flagged(line), line).toBe(true)
  for (const line of ['rm -r b', 'sudo rm b', 'git add . && git push', 'echo rm; ls'])
    expect(await flagged(line), line).toBe(false)
})

test('a wildcard matches what the same regular expression would', () => {
  const text = letters => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 })
  const property = fc.property(text('ab*'), text('ab'), (pattern, subject) => {
    const expression = new RegExp(`^${pattern.replaceAll('*', '.*')}$`)
    expect(matchesWildcard(pattern, subject)).toBe(expression.test(subject))
  })
  fc.assert(property, { seed: 2, numRuns: 2000 })
})
