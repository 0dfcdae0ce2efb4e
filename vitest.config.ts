import { readdirSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'
import { entries } from './scripts/entries.mjs'

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url))

/** Set by `npm run test:live -- NAME,NAME`. */
const suites = process.env.TAPLOOP_LIVE_SUITE?.split(',')

const files = readdirSync(source('test'), { recursive: true, encoding: 'utf8' })
  .map(name => `test/${name.replaceAll('\\', '/')}`)
  .filter(path => path.endsWith('.test.ts'))
  .filter(path =>
    suites
      ? suites.some(name => path.startsWith(`test/live/${name}/`))
      : !path.startsWith('test/live/'),
  )

/** A file that mocks modules needs fresh ones. The others share theirs, which load only once. */
const mocks = (path: string): boolean =>
  /\bvi\.(doM|m)ock\(/.test(readFileSync(source(path), 'utf8'))

// A live suite's installers need the developer's settings.
const setupFiles = suites ? [] : ['test/support/scrub-environment.ts']
const projects = [
  { name: 'shared', isolate: false, include: files.filter(path => !mocks(path)) },
  { name: 'mocking', include: files.filter(mocks) },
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
      test: { setupFiles, testTimeout: 60_000, hookTimeout: 60_000, ...test },
    })),
    globalSetup: 'test/support/temp-prefix.ts',
    maxWorkers: '100%',
  },
})
