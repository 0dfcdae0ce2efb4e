import { execFile } from 'node:child_process'
import { cpSync, existsSync, rmSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { goCacheSeed, goSettings } from '../../support/go-cache.ts'

const cache = resolve('.cache/server')
const here = import.meta.dirname

/** Installers need the developer's settings. Taploop and its clients never run with them. */
export const install = (program, args, options) => promisify(execFile)(program, args, options)

/** An interpreter that has the package, as pip installs it from its folder, and a Jupyter kernel. */
export async function preparePython() {
  const venv = join(cache, 'python')
  const python = join(venv, process.platform === 'win32' ? 'Scripts/python' : 'bin/python')
  await install('python3', ['-m', 'venv', '--without-pip', venv])
  const packages = ['./clients/python', 'nbclient', 'ipykernel', 'pytest']
  const pip = ['-m', 'pip', '--python', python]
  await install('python3', [...pip, 'install', '--quiet', '--no-compile', ...packages])
  return python
}

/** Generates Go's stubs from the .proto, and builds the scenario on them. */
export async function prepareGo() {
  const cwd = join(cache, 'go/scenario')
  rmSync(cwd, { recursive: true, force: true })
  cpSync(join(here, 'go'), cwd, { recursive: true })
  const env = {
    ...process.env,
    GOCACHE: join(cache, 'go/build'),
    GOMODCACHE: join(cache, 'go/modules'),
    ...goSettings,
    GOFLAGS: `${goSettings.GOFLAGS} -modcacherw -buildvcs=false -tags=grpcnotrace`,
  }
  if (!existsSync(env.GOCACHE)) cpSync(await goCacheSeed(), env.GOCACHE, { recursive: true })
  const build = (...args) =>
    install('go', ['build', '-ldflags=-s', '-o', 'bin/', ...args], { cwd, env })
  await build('tool', 'google.golang.org/grpc')
  const plugins = ['go', 'go-grpc'].map(name => ({
    local: join(cwd, `bin/protoc-gen-${name}`),
    out: cwd,
    opt: ['module=taploop'],
  }))
  const template = JSON.stringify({ version: 'v2', plugins })
  const buf = 'node_modules/@bufbuild/buf/bin/buf'
  await install(process.execPath, [buf, 'generate', 'proto', '--template', template])
  await build('.')
  return join(cwd, 'bin/taploop')
}
