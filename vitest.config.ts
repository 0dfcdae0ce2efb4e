import { readdirSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'
import { entries } from './scripts/entries.mjs'

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url))

/** Set by `npm run test:live -- NAME`. */
const suite = process.env.TAPLOOP_LIVE_SUITE

/** A file that mocks modules needs fresh ones. The others share theirs, which load only once. */
const mocking = readdirSync(source('test'), { recursive: true, encoding: 'utf8' })
  .map(name => `test/${name.replaceAll('\\', '/')}`)
  .filter(path => path.endsWith('.test.ts') && !path.startsWith('test/live/'))
  .filter(path => /\bvi\.(doM|m)ock\(/.test(readFileSync(source(path), 'utf8')))

const setupFiles = ['test/support/scrub-environment.ts']
const others = { include: ['test/**/*.test.ts'], exclude: ['test/live/**', ...mocking] }
const projects = suite
  ? [{ name: suite, include: [`test/live/${suite}/**/*.test.ts`] }]
  : [
      { name: 'shared', setupFiles, isolate: false, ...others },
      { name: 'mocking', setupFiles, include: mocking },
    ]

const alias = Object.entries<string>(entries).map(([name, replacement]) => ({
  find: new RegExp(`^${name}$`),
  replacement,
}))

export default defineConfig({
  test: {
    // Not by `extends`, after which a project would ignore `--maxWorkers`.
    projects: projects.map(test => ({
      resolve: { alias },
      test: { testTimeout: 60_000, hookTimeout: 60_000, ...test },
    })),
    maxWorkers: '100%',
  },
})
