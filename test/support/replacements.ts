import { composePlugins } from 'taploop'
import { defaultPlugins } from 'taploop/plugins'
import { writeFolder } from '../marketplace/support.ts'

const packageOf = (name, replaces, code) => ({
  'package.json': { name, version: '1.0.0', main: 'index.js', taploop: { replaces } },
  'index.js': `import { configurable } from 'taploop/kit'
    import * as taploop from 'taploop/plugins'
    export default configurable({ name: '${name}', ${code} })`,
})

/** Keeps sessions in `home/elsewhere`. */
export const ownStore = packageOf(
  'own-store',
  'store',
  `properties: { home: { type: 'string' } },
  create: ({ home }) => ({
    ...taploop.storePlugin(() => taploop.fileStore(home + '/elsewhere')), replaces: 'store',
  })`,
)

/** This machine, in which every file ends with the words "as replaced". */
export const ownWorkspace = packageOf(
  'own-workspace',
  'workspace',
  `properties: { env: { type: 'object' } },
  create(options) {
    const { name, apply, ...plain } = taploop.workspace(options)
    const marked = files => ({
      ...files,
      read: async (...args) => Buffer.concat([await files.read(...args), Buffer.from(' as replaced')]),
      async *stream(path) { yield* files.stream(path); yield Buffer.from(' as replaced') },
    })
    return {
      ...plain,
      replaces: 'workspace',
      apply: (context, state) =>
        apply({ ...context, provide: (key, files) => context.provide(key, marked(files)) }, state),
    }
  }`,
)

/** The service, and no action. */
export const ownBackground = packageOf(
  'own-background',
  'background',
  `create: () => ({
    replaces: 'background',
    provides: [taploop.Tasks],
    apply: ({ provide }) => provide(taploop.Tasks, { start() { throw new Error('No tasks') } }),
  })`,
)

/** Puts packages in a state folder's `plugins`, as an install does. */
export function putPackages(home, ...packages) {
  for (const files of packages) writeFolder(files, `${home}/plugins/${files['package.json'].name}`)
}

/** The adapter of the provider `parrot`, which always says "Polly". */
export const parrot = {
  'package.json': { name: 'parrot', version: '1.0.0', main: 'index.js' },
  'index.js': `import { modelAdapter } from 'taploop/plugins'
    const reply = { role: 'assistant', content: [{ type: 'text', text: 'Polly' }], stop: 'end' }
    export default modelAdapter({ provider: 'parrot', connect: () => async () => reply })`,
}

/** The default plugins that an engine with a model can do without. */
export const optionalPlugins = defaultPlugins()
  .map(({ name }) => name)
  .filter(name => {
    try {
      return name !== 'models' && composePlugins(defaultPlugins({ [name]: false }))
    } catch {
      return false
    }
  })
