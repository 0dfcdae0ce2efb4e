import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { gzipSync } from 'node:zlib'
import { Header, Pax } from 'tar'
import { onTestFinished } from 'vitest'
import { tempFolder } from '../support/fixtures.ts'

const bytesOf = content =>
  Buffer.from(
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  )

/** Writes files (path to text, bytes or JSON), by default into a new temporary folder. */
export function writeFolder(files = {}, folder = tempFolder()) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), bytesOf(content))
  }
  return folder
}

/** A folder's files, as path to text. */
export function readFolder(folder) {
  return Object.fromEntries(
    readdirSync(folder, { recursive: true })
      .filter(path => statSync(join(folder, path)).isFile())
      .map(path => [path.replaceAll('\\', '/'), readFileSync(join(folder, path), 'utf8')]),
  )
}

/** An environment in which git has an author, and none of the machine's settings. */
export function testEnv() {
  return {
    ...{ PATH: process.env.PATH, SystemRoot: process.env.SystemRoot },
    ...{ HOME: tempFolder(), GIT_CONFIG_NOSYSTEM: '1' },
    ...{ GIT_AUTHOR_NAME: 'Test', GIT_AUTHOR_EMAIL: 'test@example.com' },
    ...{ GIT_COMMITTER_NAME: 'Test', GIT_COMMITTER_EMAIL: 'test@example.com' },
  }
}

/** A Job, whose `progress` lists what it was told. npm is offline unless `npm` is given. */
export function testJob(overrides = {}) {
  const progress = []
  return {
    ...{ scratch: tempFolder(), env: testEnv(), npm: { offline: true } },
    ...{ signal: new AbortController().signal, progress, onProgress: each => progress.push(each) },
    ...overrides,
  }
}

/** A .tgz of exactly these entries: `{ path, content, type, linkpath, mode, size }`. */
export function tarOf(entries) {
  const blocks = entries.flatMap(({ content = '', ...entry }) => {
    const body = bytesOf(content)
    const fields = { type: 'File', mode: 0o644, size: body.length, mtime: new Date(0), ...entry }
    const header = new Header(fields)
    const long = header.encode() ? [new Pax(fields).encode()] : []
    return [...long, header.block, body, Buffer.alloc(-body.length & 511)]
  })
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]))
}

/** A .tgz of these files, under a top folder as `npm pack` makes it. */
export function tgz(files, top = 'package/') {
  return tarOf(Object.entries(files).map(([path, content]) => ({ path: top + path, content })))
}

export const integrityOf = bytes => `sha512-${createHash('sha512').update(bytes).digest('base64')}`

/** A repository on `main` with one commit, `sha`. `commit(files)` adds one, and gives its sha. */
export function gitRepository(files = {}) {
  const folder = tempFolder()
  const env = testEnv()
  const git = (...args) =>
    execFileSync('git', args, { cwd: folder, env, encoding: 'utf8', stdio: 'pipe' }).trim()
  const commit = (more = {}) => {
    writeFolder(more, folder)
    git('add', '--all')
    git('commit', '--allow-empty', '--message', 'Change')
    return git('rev-parse', 'HEAD')
  }
  git('init', '--initial-branch=main', '--template=')
  return { folder, url: pathToFileURL(folder).href, git, commit, sha: commit(files) }
}

/** An HTTP server on loopback until the test ends. `url` has no final slash. */
export async function serve(handle) {
  const requests = []
  const server = createServer((request, response) => {
    requests.push({ path: decodeURIComponent(request.url), headers: request.headers })
    handle(request, response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    server.closeAllConnections()
    server.close()
  })
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server }
}

const pathOf = request => decodeURIComponent(new URL(request.url, 'http://host').pathname).slice(1)

function answer(response, content) {
  if (content === undefined) response.writeHead(404).end('{}')
  else response.end(bytesOf(content))
}

/** Serves a folder, or a map of path to content. Later changes to either are served too. */
export function fileServer(files) {
  return serve(async (request, response) => {
    const path = pathOf(request)
    if (typeof files !== 'string') return answer(response, files[path])
    answer(response, await readFile(join(files, path)).catch(() => undefined))
  })
}

/**
 * An npm registry of these packages, each a package.json with its other files in `contents`.
 * `publish(package)` adds or overwrites a version, and `npm` is the settings that lead here.
 * `served` is what it answers, by path.
 */
export async function npmRegistry(packages = []) {
  const served = {}
  const server = await fileServer(served)
  const found = new Map()
  function publish({ contents, ...manifest }) {
    const { name, version } = manifest
    const path = `${name}/-/${name.split('/').pop()}-${version}.tgz`
    served[path] = tgz({ 'package.json': manifest, ...contents })
    const dist = { tarball: `${server.url}/${path}`, integrity: integrityOf(served[path]) }
    const versions = { ...served[name]?.versions, [version]: { ...manifest, dist } }
    served[name] = { name, 'dist-tags': { latest: version }, versions }
    found.set(name, { package: { maintainers: [], ...manifest } })
    served['-/v1/search'] = { objects: [...found.values()], total: found.size }
    return dist
  }
  for (const each of packages) publish(each)
  const npm = { registry: `${server.url}/`, noProxy: '127.0.0.1', retry: { retries: 0 } }
  return { ...server, served, publish, npm }
}
