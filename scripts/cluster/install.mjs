// `npm run cluster`: installs the built cluster package for this checkout's own commands.
import { execSync } from 'node:child_process'
import { cpSync, existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { addOns } from '../add-ons.mjs'

const [source, built, installed] = [addOns.cluster.source, 'dist/cluster', '.cache/cluster']
const lock = readFileSync(`${source}/package-lock.json`, 'utf8')
const [stamp, link] = ['.installed', 'taploop'].map(name => `${installed}/node_modules/${name}`)

cpSync(built, installed, { recursive: true })
if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== lock) {
  rmSync(link, { force: true })
  writeFileSync(`${installed}/package-lock.json`, lock)
  execSync('npm ci --ignore-scripts --no-audit --no-fund', {
    cwd: installed,
    stdio: ['ignore', 2, 2],
  })
  symlinkSync(resolve('.'), link, 'junction')
  writeFileSync(stamp, lock)
}
