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
