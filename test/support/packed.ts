import { execFileSync } from 'node:child_process'
import { homedir } from 'node:os'
import { join } from 'node:path'

const nothingElse = { npm_config_audit: 'false', npm_config_update_notifier: 'false' }

/** npm needs the developer's registry settings. Taploop itself never runs with them. */
export const npm = (cwd, ...args) =>
  execFileSync('npm', args, {
    cwd,
    env: { ...process.env, ...nothingElse },
    encoding: 'utf8',
    stdio: 'pipe',
  })

/** Packs this checkout, which `npm run test:live` has built, and gives the tarball's path. */
export function packInto(folder) {
  const flags = ['--silent', '--ignore-scripts', '--pack-destination', folder]
  return join(folder, npm('.', 'pack', ...flags).trim())
}

/** The variables by which npm finds the developer's registry and cache from another home. */
export function npmVariables() {
  const names = /^(npm_config_(registry|cache|userconfig|cafile)|NODE_EXTRA_CA_CERTS|\w+_proxy)$/i
  const given = Object.entries(process.env).filter(([name]) => names.test(name))
  // Only `npm run` names the cache.
  const cache = given.some(([name]) => /^npm_config_cache$/i.test(name))
    ? {}
    : { npm_config_cache: join(homedir(), '.npm') }
  return { ...nothingElse, ...cache, ...Object.fromEntries(given) }
}
