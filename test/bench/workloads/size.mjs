import { execFileSync } from 'node:child_process'
import { cpSync, lstatSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { manifestOf, npm, root } from '../harness/install.mjs'
import { alone } from '../harness/scaling.mjs'

export default {
  ...alone,
  about: '`node_modules` of an empty project that has installed the tarball.',
  columns: { mb: 'MB in files', diskMb: 'MB on disk', files: 'Files', tarballMb: 'Tarball, MB' },
  targets: [{ text: 'MB on disk', value: ({ own }) => own('diskMb'), must: 125 }],

  sample({ home }) {
    const [copy, user] = [join(home, 'copy'), join(home, 'user')]
    // A copy without scripts, since packing in place would build dist/ again.
    const manifest = { ...manifestOf(root), scripts: {} }
    for (const name of [
      ...manifest.files.filter(name => !name.startsWith('!')),
      'README.md',
      'LICENSE',
    ])
      cpSync(join(root, name), join(copy, name), { recursive: true })
    writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest))
    const tarball = npm(copy, 'pack --silent')

    mkdirSync(user)
    writeFileSync(join(user, 'package.json'), '{}')
    npm(user, `install --ignore-scripts --no-audit --no-fund ../copy/${tarball}`)
    const load = "await import('taploop/plugins')"
    execFileSync(process.execPath, ['--input-type=module', '-e', load], { cwd: user, env: {} })

    const entries = readdirSync(join(user, 'node_modules'), {
      recursive: true,
      withFileTypes: true,
    })
    const stats = entries.map(({ parentPath, name }) => lstatSync(join(parentPath, name)))
    const files = stats.filter(stat => stat.isFile())
    return {
      mb: files.reduce((sum, { size }) => sum + size, 0) / 1e6,
      diskMb: stats.reduce((sum, { blocks }) => sum + blocks * 512, 0) / 1e6,
      files: files.length,
      tarballMb: lstatSync(join(copy, tarball)).size / 1e6,
    }
  },
}
