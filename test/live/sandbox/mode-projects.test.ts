import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { create } from 'tar'
import { expect, onTestFinished, test } from 'vitest'
import { ZipFile } from 'yazl'
import { tempFolder } from '../../support/fixtures.ts'
import { goCacheSeed, goSettings } from '../../support/go-cache.ts'
import { commitAll, git } from '../../support/programs.ts'
import { developer, homeWith, mockProxy, mockServer } from './developer.ts'

/** Each test serves this itself, on the loopback. The name is never looked up. */
const registryUrl = 'http://registry.test'

/** Compiling into an empty cache is slow on a busy machine. */
const timeout = 400_000

function zip(files) {
  const archive = new ZipFile()
  for (const [name, text] of Object.entries(files)) archive.addBuffer(Buffer.from(text), name)
  archive.end()
  return buffer(archive.outputStream)
}

/** The folder of the first program of this name that the user can run, and that passes a test. */
function folderOf(name, ...trial) {
  const found = [...process.env.PATH.split(':'), '/usr/local/go/bin'].find(folder => {
    try {
      return execFileSync(join(folder, name), trial, {
        env: { PATH: '/usr/bin:/bin', HOME: tempFolder() },
        stdio: 'pipe',
      })
    } catch {
      return false
    }
  })
  if (!found) throw new Error(`This test needs a ${name} for which "${trial.join(' ')}" works.`)
  return found
}

/** Runs each step as its own call, and commits. The only question is about the registry. */
async function work({ files, settings, registry, programs, env }, ...steps) {
  const inProject = Object.entries(files).map(([name, text]) => [`project/${name}`, text])
  const home = homeWith({ ...settings, ...Object.fromEntries(inProject) })
  // Go leaves read-only folders in its cache.
  onTestFinished(() => void execFileSync('chmod', ['-R', 'u+w', home]))
  const root = commitAll(join(home, 'project'))
  const proxy = await mockProxy(registry.port)
  const { run, asked, answers, warnings } = await developer(home, {
    env: { PATH: `${programs}:/usr/bin:/bin`, ...proxy.env, ...env },
    confinement: { resolve: async () => [] },
  })
  answers.push('once')
  const texts = []
  for (const command of [...steps, 'git add -A && git commit -m Work']) {
    const { text } = await run('Bash', { command, timeout })
    expect(text).toMatch(/\[Exit code 0\]$/)
    texts.push(text)
  }
  expect(asked).toMatchObject([{ asks: [{ operation: { url: `${registryUrl}/` } }] }])
  expect(warnings).toEqual([])
  expect(git(root, 'status', '--short')).toBe('')
  expect(['.npm', '.cache', 'go'].filter(name => existsSync(join(home, name)))).toEqual([])
  return { printed: texts.at(-2), committed: git(root, 'show', '--format=', '--name-only') }
}

test('a project in Node installs, builds, tests and commits', { timeout }, async () => {
  const manifest = { name: 'double', version: '1.0.0', scripts: { postinstall: 'node -e 0' } }
  const cwd = tempFolder({
    'package/package.json': JSON.stringify(manifest),
    'package/index.js': 'module.exports = n => 2 * n',
  })
  create({ cwd, gzip: true, sync: true, file: join(cwd, 'double.tgz') }, ['package'])
  const tarball = readFileSync(join(cwd, 'double.tgz'))
  const registry = await mockServer(({ url }) => {
    const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`
    const versions = {
      '1.0.0': { ...manifest, dist: { tarball: `${registryUrl}/double.tgz`, integrity } },
    }
    return {
      '/double': JSON.stringify({ name: 'double', 'dist-tags': { latest: '1.0.0' }, versions }),
      '/double.tgz': tarball,
    }[url]
  })
  const files = {
    '.gitignore': 'node_modules\nout\n',
    'package.json': JSON.stringify({
      name: 'app',
      scripts: { build: 'mkdir out && cp main.js out', test: 'node --test main.test.js' },
    }),
    'main.js': "exports.four = require('double')(2)",
    'main.test.js':
      "require('node:test')('four', () => require('assert').equal(require('./out/main.js').four, 4))",
  }
  const settings = { '.npmrc': `registry=${registryUrl}\naudit=false\nupdate-notifier=false\n` }
  const project = { files, settings, registry, programs: dirname(process.execPath) }
  const { printed, committed } = await work(
    project,
    'npm install double',
    'npm run build',
    'npm test',
  )
  expect(printed).toMatch(/pass 1/)
  expect(committed).toBe('package-lock.json\npackage.json\n')
})

test('a project in Python installs, builds, tests and commits', { timeout }, async () => {
  const wheel = await zip({
    'double.py': 'def double(n): return 2 * n\n',
    'double-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: double\nVersion: 1.0\n',
    'double-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'double-1.0.dist-info/RECORD': '',
  })
  const name = 'double-1.0-py3-none-any.whl'
  const registry = await mockServer(({ url }, response) => {
    response.setHeader('content-type', 'text/html')
    return { '/simple/double/': `<a href="/${name}">${name}</a>`, [`/${name}`]: wheel }[url]
  })
  const files = {
    '.gitignore': '.venv\n__pycache__\n',
    'test_app.py':
      'import unittest, double\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(double.double(2), 4)\n',
  }
  const settings = {
    '.config/pip/pip.conf': `[global]\nindex-url = ${registryUrl}/simple\ntrusted-host = registry.test\ndisable-pip-version-check = true\n`,
  }
  const programs = folderOf(
    'python3',
    '-c',
    'import ensurepip, sys; assert "pyenv" not in sys.prefix',
  )
  const { printed, committed } = await work(
    { files, settings, registry, programs },
    'python3 -m venv .venv && source .venv/bin/activate',
    'pip install double && pip freeze > requirements.txt',
    'python -m compileall -q test_app.py && python -m unittest',
  )
  expect(printed).toMatch(/Ran 1 test.*OK/s)
  expect(committed).toBe('requirements.txt\n')
})

test('a project in Go installs, builds, tests and commits', { timeout }, async () => {
  const [module, mod] = ['example.test/double', 'module example.test/double\n']
  const source = await zip({
    [`${module}@v1.0.0/go.mod`]: mod,
    [`${module}@v1.0.0/double.go`]: 'package double\nfunc Of(n int) int { return 2 * n }\n',
  })
  const served = {
    'v1.0.0.info': '{"Version":"v1.0.0"}',
    'v1.0.0.mod': mod,
    'v1.0.0.zip': source,
    list: 'v1.0.0\n',
  }
  const registry = await mockServer(({ url }) => served[url.replace(`/${module}/@v/`, '')])
  const seed = await goCacheSeed()
  const compiled = readdirSync(seed, { recursive: true, withFileTypes: true })
    .filter(entry => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .map(path => [join('.seed', relative(seed, path)), readFileSync(path)])
  const files = {
    ...Object.fromEntries(compiled),
    '.gitignore': '.seed\n',
    'go.mod': 'module app\n\ngo 1.19\n',
    'app.go': `package app\nimport "${module}"\nvar Four = double.Of(2)\n`,
    'app_test.go':
      'package app\nimport "testing"\nfunc TestFour(t *testing.T) { if Four != 4 { t.Fail() } }\n',
  }
  const env = { ...goSettings, GOPROXY: registryUrl, GOSUMDB: 'off', GOTOOLCHAIN: 'local' }
  const { printed, committed } = await work(
    { files, registry, env, programs: folderOf('go', 'version') },
    `go get ${module}@v1.0.0`,
    // This spares compiling the standard library.
    'cp -r .seed/. "$(go env GOCACHE)"',
    'go build ./...',
    'go test -vet=off ./...',
  )
  expect(printed).toMatch(/^ok\s+app/)
  expect(committed).toBe('go.mod\ngo.sum\n')
})
