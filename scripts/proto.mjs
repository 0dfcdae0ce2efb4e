// Lints proto/ and generates the server's and the Python package's code from it: in place, or
// under the folder that is given. Python's generator is installed into .cache/.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync } from 'node:fs'
import { join, resolve } from 'node:path'

// Its version is the oldest `protobuf` that the Python package can ask for, so it is kept old.
const PYTHON_GENERATOR = 'grpcio-tools==1.76.0'

const out = resolve(process.argv[2] ?? '.')
const run = (program, args, env = {}) =>
  execFileSync(program, args, { stdio: 'inherit', env: { ...process.env, ...env } })
const buf = (...args) => run(process.execPath, ['node_modules/@bufbuild/buf/bin/buf', ...args])

buf('lint', 'proto')
buf('format', 'proto', '--diff', '--exit-code')
const typescript = {
  local: [process.execPath, 'node_modules/@bufbuild/protoc-gen-es/bin/protoc-gen-es'],
  out: join(out, 'server/grpc/generated'),
  opt: ['target=ts'],
}
buf('generate', 'proto', '--template', JSON.stringify({ version: 'v2', plugins: [typescript] }))

const python = process.platform === 'win32' ? 'python' : 'python3'
const tools = resolve('.cache', PYTHON_GENERATOR.replace('==', '-'))
if (!existsSync(tools)) {
  const flags = ['--quiet', '--no-compile', '--no-deps', '--root-user-action=ignore']
  run(python, ['-m', 'pip', 'install', ...flags, '--target', tools, PYTHON_GENERATOR])
}
const folder = join(out, 'clients/python')
mkdirSync(folder, { recursive: true })
const outputs = [`--python_out=${folder}`, `--pyi_out=${folder}`]
run(python, ['-m', 'grpc_tools.protoc', '-Iproto', ...outputs, 'taploop/v1/taploop.proto'], {
  PYTHONPATH: tools,
})
