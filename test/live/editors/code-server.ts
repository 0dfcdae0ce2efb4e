import { execFile, spawn } from 'node:child_process'
import { createHash, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'
import { promisify } from 'node:util'

const run = promisify(execFile)
const version = '4.114.0'
const prefix = resolve(`.cache/code-server-${version}`)
const node = join(prefix, 'bin/node')
const entry = join(prefix, 'share/code-server/out/node/entry.js')

const settings = {
  'telemetry.telemetryLevel': 'off',
  'update.mode': 'none',
  'extensions.autoCheckUpdates': false,
  'extensions.autoUpdate': false,
  'extensions.ignoreRecommendations': true,
  'workbench.enableExperiments': false,
  'workbench.settings.enableNaturalLanguageSearch': false,
  'json.schemaDownload.enable': false,
  'remote.autoForwardPorts': false,
  'chat.disableAIFeatures': true,
  'git.enabled': false,
  'files.autoSave': 'off',
  'editor.minimap.enabled': false,
  'workbench.startupEditor': 'none',
  'workbench.reduceMotion': 'on',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'security.workspace.trust.startupPrompt': 'never',
  'window.autoDetectColorScheme': true,
}

/** Installs code-server from conda-forge into .cache/, unless it is there. */
export async function installCodeServer() {
  const mark = join(prefix, 'installed')
  if (existsSync(mark)) return
  rmSync(prefix, { recursive: true, force: true })
  const args = ['-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge']
  await run('micromamba', ['create', ...args, `code-server=${version}`]).catch(error => {
    if (error.code !== 'ENOENT') throw error
    throw new Error('The suite "editors" needs micromamba on the PATH, to install code-server.')
  })
  writeFileSync(mark, '')
}

/** Makes the extension as `npm run vsix` does, and gives its path. */
export async function packExtension(folder) {
  const vsix = join(folder, 'taploop.vsix')
  await run(process.execPath, ['clients/vscode/pack/main.mjs', '--out', vsix])
  return vsix
}

/** Installs an extension, and serves VS Code on loopback. All that it stores lies in `folder`. */
export async function startCodeServer(folder, vsix, variables = {}) {
  const [home, data, password] = [join(folder, 'home'), join(folder, 'data'), randomUUID()]
  for (const path of [home, join(data, 'User')]) mkdirSync(path, { recursive: true })
  writeFileSync(join(data, 'User/settings.json'), JSON.stringify(settings))
  const PATH = [join(prefix, 'bin'), '/usr/bin', '/bin'].join(delimiter)
  // A plain password would be put through Argon2 at every request.
  const HASHED_PASSWORD = createHash('sha256').update(password).digest('hex')
  const env = {
    ...variables,
    HOME: home,
    TMPDIR: folder,
    PATH,
    HASHED_PASSWORD,
    EXTENSIONS_GALLERY: '{}',
  }
  const common = [entry, '--user-data-dir', data, '--extensions-dir', join(folder, 'extensions')]
  const quiet = ['--disable-telemetry', '--disable-update-check', '--disable-proxy']
  await run(node, [...common, '--install-extension', vsix], { env, cwd: home })

  const args = [...common, ...quiet, '--bind-addr', '127.0.0.1:0', '--auth', 'password']
  const server = spawn(node, args, { env, cwd: home, detached: true })
  const ended = once(server, 'exit')
  let output = ''
  const url = await new Promise((listening, fail) => {
    for (const stream of [server.stdout, server.stderr])
      stream.on('data', chunk => {
        output += chunk
        const address = /listening on (http:\/\/127\.0\.0\.1:\d+)\//.exec(output)?.[1]
        if (address) listening(address)
      })
    ended.then(() => fail(new Error(`code-server ended:\n${output}`)), fail)
  })
  async function stop() {
    // Its own group, so the extension host and the file watcher go with it.
    process.kill(-server.pid, 'SIGKILL')
    await ended
  }
  return { url, password, home, data, stop }
}
