import { type JsonObject, TaploopError } from 'taploop'
import { type Action, addActions, configurable, type DefaultOptions } from 'taploop/plugins'
import type { Plan } from './install/plan.ts'
import { type Installing, openMarketplace } from './marketplace.ts'
import type { ExternalAccess, Progress } from './types.ts'

declare module 'taploop' {
  interface Events {
    /** A sign of life from a search, an install or an update. */
    'marketplace.progress': Progress
  }
}

/** Options of `marketplace`. */
export interface MarketplacePluginOptions {
  /** Taploop's state folder, as the loader has it. Required. */
  readonly home?: string
  /** The environment of `git`, and where proxy variables are looked for. Default: none. */
  readonly env?: ExternalAccess['env']
  /** npm's settings, as in an `.npmrc`, or `'user'` for the user's own. Default: none. */
  readonly npm?: ExternalAccess['npm']
  /** The options of `defaultPlugins`, so that a package is tried with the plugins it will meet. */
  readonly settings?: DefaultOptions
}

interface Args {
  readonly name: string
  readonly address: string
  readonly spec: string
  readonly query?: string
  readonly hash?: string
  readonly project?: boolean
}

const text = { type: 'string', maxLength: 2000 }
const object = { type: 'object' }
const project = { type: 'boolean' }
const takes = (properties: JsonObject, ...required: string[]): JsonObject => {
  return { type: 'object', properties, required, additionalProperties: false }
}
const schemas = {
  nothing: takes({}),
  add: takes({ address: text, name: text }, 'address'),
  named: takes({ name: text }, 'name'),
  search: takes({ query: text }),
  install: takes({ spec: text, hash: text, project }, 'spec'),
  fetch: takes({ name: text, hash: text, project }, 'name'),
  change: takes({ name: text, project }, 'name'),
}

/** Gives a session's client the marketplace, as actions. The model gets no tool from it. */
export const marketplace = configurable<MarketplacePluginOptions>({
  name: 'marketplace',
  properties: {
    home: text,
    env: object,
    npm: { anyOf: [object, { const: 'user' }] },
    settings: object,
  },
  create: ({ home = '', ...options }) => ({
    check: () => void openMarketplace({ home }),
    apply({ hooks, session, agent }) {
      const market = openMarketplace({ ...options, home, cwd: session.cwd })
      const closing = new AbortController()
      const jobOptions = {
        signal: closing.signal,
        onProgress: (progress: Progress) =>
          agent.emit({ type: 'marketplace.progress', ...progress }),
      }
      const scope = ({ project }: Pick<Args, 'project'>) => ({
        project: project ? (session.cwd ?? '') : undefined,
      })
      const installing = (args: Args): Installing => ({
        ...jobOptions,
        ...scope(args),
        confirm: plan => confirms(args.hash, plan),
      })
      hooks.close.tap('stop', () => closing.abort())

      const actions: Action<Args>[] = [
        {
          name: 'marketplace.list',
          description: 'List the marketplaces.',
          access: 'read',
          schema: schemas.nothing,
          run: () => market.marketplaces(),
        },
        {
          name: 'marketplace.add',
          description: 'Add a marketplace.',
          access: 'admin',
          schema: schemas.add,
          run: ({ address, name }) => market.addMarketplace(address, { ...jobOptions, name }),
        },
        {
          name: 'marketplace.remove',
          description: 'Forget a marketplace. Its packages stay.',
          access: 'admin',
          schema: schemas.named,
          run: ({ name }) => market.removeMarketplace(name),
        },
        {
          name: 'marketplace.search',
          description: 'Find packages in every marketplace.',
          access: 'use',
          schema: schemas.search,
          run: ({ query }) => market.search(query, jobOptions),
        },
        {
          name: 'package.list',
          description: "List the user's packages and the workspace's.",
          access: 'read',
          schema: schemas.nothing,
          run: () => market.list({ project: session.cwd }),
        },
        {
          name: 'package.install',
          description: "Give the plan of an install. With that plan's hash, carry it out.",
          access: 'admin',
          schema: schemas.install,
          run: args => market.install(args.spec, installing(args)),
        },
        {
          name: 'package.update',
          description: "Give the plan of an update. With that plan's hash, carry it out.",
          access: 'admin',
          schema: schemas.fetch,
          run: args => market.update(args.name, installing(args)),
        },
        {
          name: 'package.restore',
          description: "Give the plan of fetching a missing package. With that plan's hash, do so.",
          access: 'admin',
          schema: schemas.fetch,
          run: args => market.restore(args.name, installing(args)),
        },
        {
          name: 'package.enable',
          description: 'Turn an installed package on, in all sessions.',
          access: 'admin',
          schema: schemas.change,
          run: args => market.enable(args.name, { ...jobOptions, ...scope(args) }),
        },
        {
          name: 'package.disable',
          description: 'Turn an installed package off, in all sessions.',
          access: 'admin',
          schema: schemas.change,
          run: args => market.disable(args.name, { ...jobOptions, ...scope(args) }),
        },
        {
          name: 'package.remove',
          description: 'Uninstall a package.',
          access: 'admin',
          schema: schemas.change,
          run: args => market.remove(args.name, { ...jobOptions, ...scope(args) }),
        },
      ]
      addActions(hooks, actions)
    },
  }),
})

function confirms(hash: string | undefined, plan: Plan): boolean {
  if (hash === undefined || hash === plan.hash) return hash !== undefined
  throw new TaploopError(
    'hash_mismatch',
    `${plan.name} has changed since its plan was shown, and was not installed. Ask for the plan again.`,
  )
}
