import { execFileSync, spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { tempFolder } from '../../support/fixtures.ts'
import { gated } from './gated.ts'

const text = (...units) =>
  fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 2 })
const path = (name, maxLength) =>
  fc.array(name, { minLength: 1, maxLength }).map(names => names.join('/'))
const name = text('a', 'b', '.a', '-', '*', '?', '[ab]', '[!a]', '[a-c]', '[[:digit:]]', '\\*')
const pattern = fc
  .tuple(
    fc.constantFrom('', '', '/', '**/'),
    path(fc.oneof({ arbitrary: name, weight: 4 }, fc.constant('**')), 3),
    fc.constantFrom('', '', '/', '/**'),
  )
  .map(parts => parts.join(''))

test('a deny rule covers all that git ignores for its pattern', async () => {
  const repository = tempFolder()
  const options = { cwd: repository, env: { PATH: process.env.PATH }, encoding: 'utf8' }
  execFileSync('git', ['init', '-q'], options)
  const paths = fc.sample(path(text('a', 'b', '.a', '1', '-', '*'), 4), { seed: 17, numRuns: 60 })
  const input = paths.map(each => `./${each}\0`).join('')
  const missed = []
  let ignored = 0
  for (const each of fc.sample(pattern, { seed: 17, numRuns: 60 })) {
    writeFileSync(join(repository, '.gitignore'), each)
    const { stdout } = spawnSync('git', ['check-ignore', '-z', '--stdin'], { ...options, input })
    const { read } = await gated({ deny: [`Read(${each})`], mode: 'bypass' })
    for (const file of stdout.split('\0').filter(Boolean).slice(0, 6)) {
      ignored++
      if ((await read(file)) !== 'deny') missed.push([each, file])
    }
  }
  expect(missed).toEqual([])
  expect(ignored).toBeGreaterThan(50)
}, 60_000)
