import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'

const sources = ['plugins', 'marketplace/first-party'].flatMap(folder =>
  readdirSync(folder, { recursive: true })
    .map(name => `${folder}/${name.replaceAll('\\', '/')}`)
    .filter(path => path.endsWith('.ts') && !path.includes('node_modules')),
)

test("no plugin looks for another by name, or at another's taps", () => {
  const inspects = /(?<!\bthis)\.names\(\)|\.taps\(|\bhooks\.\w+\.(taps|interceptors)\b/
  const folders = sources
    .filter(path => inspects.test(readFileSync(path, 'utf8')))
    .map(path => path.split('/', 3).join('/'))
  // These two list whatever plugins and actions there are, and know none by name.
  expect([...new Set(folders)].sort()).toEqual([
    'plugins/ecosystem/loader',
    'plugins/session/access',
  ])
})
