import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, openSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from '../../support/ports.ts'

/** The smaller SmolLM2 models run too, but were not trained to call tools. */
export const repository = process.env.TAPLOOP_LIVE_MODEL ?? 'HuggingFaceTB/SmolLM2-1.7B-Instruct'

const cache = resolve('.cache/real-model')
const run = (program, ...args) => execFileSync(program, args, { stdio: ['ignore', 2, 2] })

function installServer() {
  const program = join(cache, 'llama/bin/llama-server')
  if (existsSync(program)) return program
  try {
    run('micromamba', 'create', '-qy', '-p', join(cache, 'llama'), '-c', 'conda-forge', 'llama.cpp')
  } catch (cause) {
    throw new Error('This suite installs llama.cpp with micromamba, which must be on PATH.', {
      cause,
    })
  }
  return program
}

function installModel() {
  const file = join(cache, `${basename(repository)}.gguf`)
  if (existsSync(file)) return file
  const python = join(cache, 'python/bin/python')
  run('python3', '-m', 'venv', join(cache, 'python'))
  run(python, '-m', 'pip', 'install', '-q', 'gguf', 'safetensors', 'ml_dtypes', 'huggingface_hub')
  run(python, join(import.meta.dirname, 'to_gguf.py'), repository, file)
  return file
}

/** Starts llama-server on loopback, installing it and the model into `.cache` the first time. */
export async function startLlama(contextWindow) {
  mkdirSync(cache, { recursive: true })
  const [program, model, port] = [installServer(), installModel(), await freePort()]
  const log = join(cache, 'server.log')
  const flags = {
    '--model': model,
    '--chat-template-file': join(import.meta.dirname, 'template.jinja'),
    '--host': '127.0.0.1',
    '--port': port,
    '--api-key': 'dummy-key',
    '--ctx-size': contextWindow,
    '--predict': 200,
    '--parallel': 1,
    '--temp': 0,
  }
  const output = openSync(log, 'w')
  const options = { env: { HOME: cache }, stdio: ['ignore', output, output] }
  const server = spawn(program, Object.entries(flags).flat().map(String), options)
  const exited = once(server, 'exit')
  const url = `http://127.0.0.1:${port}`
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode)
      throw new Error(`llama-server ended: see ${log}.`)
    await sleep(250)
  }
  return { url, stop: () => server.kill('SIGKILL') && exited }
}
