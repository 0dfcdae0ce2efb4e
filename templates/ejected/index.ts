import { {{factory}} as source } from './src/index.ts'

/** The plugin in `src/`, under this package's name and in the place of the built-in one. */
const plugin: typeof source = Object.assign(
  (options?: Parameters<typeof source>[0]) => ({
    ...source(options),
    name: '{{name}}',
    replaces: '{{id}}',
  }),
  { pluginName: '{{name}}', schema: source.schema },
)

export default plugin
