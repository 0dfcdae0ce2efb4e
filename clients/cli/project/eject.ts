import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { TaploopError } from 'taploop'
import { taploopFolder } from 'taploop/marketplace'
import { authoringCommands } from '../commands/authoring.ts'
import { helpFor } from '../commands/help.ts'
import {
  checkVacant,
  codeFiles,
  createFolder,
  type Files,
  filesIn,
  printNextSteps,
  templateFiles,
} from './files.ts'
import { type FirstPartyPlugin, firstPartyPlugins, importedPackages } from './first-party.ts'

/** `taploop eject NAME [DIR]`. Gives the exit code. */
export async function command(argv: string[]): Promise<number> {
  const plugins = firstPartyPlugins()
  const names = plugins.map(({ name }) => name).sort()
  const choices = `NAME is one of: ${names.join(', ')}.`
  if (argv.includes('--help') || argv.includes('-h')) {
    console.log(`${helpFor(authoringCommands, 'eject')}\n\n${choices}`)
    return 0
  }
  const [name, folder = name, ...extra] = argv
  const flag = argv.find(word => word.startsWith('-'))
  if (flag) throw misuse(`There is no option ${JSON.stringify(flag)}.`)
  if (name === undefined) throw misuse(`NAME is missing. ${choices}`)
  const plugin = plugins.find(each => each.name === name)
  if (!plugin) throw misuse(`There is no plugin ${JSON.stringify(name)} to eject. ${choices}`)
  if (!folder || extra.length > 0) throw misuse('DIR must be one word.')

  checkVacant(resolve(folder))
  createFolder(resolve(folder), new Map([...(await codeFiles()), ...ejectedFiles(plugin)]))
  printNextSteps(folder, ['npm install', 'npm test', 'taploop install .'])
  return 0
}

function misuse(problem: string): TaploopError {
  return new TaploopError('usage', `${problem} Use: taploop eject NAME [DIR]`)
}

/** The plugin's source in `src/`, and what makes a package of it. */
export function ejectedFiles({ name: id, folder, factory }: FirstPartyPlugin): Files<string> {
  // A package of the catalogue is replaced by one of its name, which also gets its options.
  const name = factory ? `my-${id}` : id
  const files = filesIn(folder)
  const source = [...files].filter(([path]) => path !== 'package.json')
  const template = JSON.parse(templateFiles('plugin', { name, id }).get('package.json') as string)
  const { dependencies, devDependencies } = importedPackages(source.map(([, text]) => text))
  const manifest = {
    ...template,
    description: `A copy of Taploop's plugin ${id}.`,
    ...(factory && { exports: './index.ts', files: ['index.ts', 'src'] }),
    ...(factory && { taploop: { replaces: [id] } }),
    dependencies: {
      ...dependencies,
      ...JSON.parse(files.get('package.json') ?? '{}').dependencies,
    },
    devDependencies: { ...template.devDependencies, ...devDependencies },
  }
  return new Map([
    ...(factory
      ? templateFiles('ejected', { name, id, factory })
      : templateFiles('ejected-package', { name })),
    ...source.map(([path, text]) => [`src/${path}`, text] as const),
    ['package.json', `${JSON.stringify(manifest, null, 2)}\n`],
    ['LICENSE', readFileSync(join(taploopFolder, 'LICENSE'), 'utf8')],
  ])
}
