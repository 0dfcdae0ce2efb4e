import { type JsonObject, TaploopError } from 'taploop'
import {
  AccessLimit,
  type AccessLimitService,
  configurable,
  type GrantStore,
  Layers,
  LiveOptions,
  type Mode,
  Models,
  Permissions,
  ProjectGrants,
  type RuleSource,
  Tools,
  Workspace,
} from 'taploop/kit'
import { checkAbsolute } from 'taploop/kit/workspace'
import { controls, gateActions } from './actions.ts'
import { Approvals } from './approvals.ts'
import { permissionsCommand } from './command.ts'
import { Gate } from './gate.ts'
import { Grants, sessionGrants } from './grants/session.ts'
import { grantsInFiles, grantsInMemory } from './grants/store.ts'
import type { Policy } from './judgement.ts'
import { ownLogs, recordLogs } from './logs.ts'
import { forgetMode } from './mode-notes.ts'
import { chosenModes, exceeds, Modes, narrowestFirst } from './modes.ts'
import { Places } from './places.ts'
import { endWithReview } from './reviews.ts'
import { SessionRules } from './rules/session.ts'
import { SessionSandbox } from './sandbox.ts'
import { modeSchema } from './verdicts.ts'

/** Options of `permissions`. */
export interface PermissionsOptions extends Pick<RuleSource, 'allow' | 'ask' | 'deny'> {
  /** The mode that each session starts in. Default: `default`. */
  readonly mode?: Mode
  /** The loosest mode that a session can be in, whatever its access. Default: `bypass`. */
  readonly maxMode?: Exclude<Mode, 'plan'>
  /** The absolute path of Taploop's home folder. Without it, grants end with the engine. */
  readonly home?: string
  /** How long a layer's review may take. Default: 20,000. */
  readonly reviewMs?: number
}

/** What an engine's sessions share. */
interface Shared {
  readonly store: GrantStore
  /** Each open session's approvals, with its project: a grant in one can settle another's. */
  readonly open: Map<Approvals, string>
  /** The latest that the host has given. */
  options: PermissionsOptions
  /** For each session, what makes them hold there. */
  readonly updates: Set<() => void>
}

const unlimited: AccessLimitService = { confined: false, allows: () => true }

const ruleList: JsonObject = { type: 'array', items: { type: 'string' } }

/** Decides whether each call runs, is denied, or waits for a person's approval. */
export const permissions = configurable<PermissionsOptions, Shared>({
  name: 'permissions',
  properties: {
    mode: modeSchema,
    maxMode: { enum: narrowestFirst.filter(mode => mode !== 'plan') },
    allow: ruleList,
    ask: ruleList,
    deny: ruleList,
    home: { type: 'string' },
    reviewMs: { type: 'integer', minimum: 1, maximum: 2 ** 31 - 1 },
  },
  create: ({ home, reviewMs = 20_000, ...options }) => ({
    provides: [Permissions],
    needs: [Tools],
    uses: [Workspace, Models, ProjectGrants, LiveOptions, AccessLimit, ...Object.values(Layers)],
    state: [sessionGrants, chosenModes, ownLogs],
    actions: gateActions,
    commands: [permissionsCommand],

    check() {
      checkAbsolute('permissions', { home })
      const { mode = 'default', maxMode = 'bypass' } = options
      if (exceeds(mode, maxMode))
        throw new TaploopError(
          'invalid_options',
          `The "mode" of "permissions" is ${mode}, which allows more than its "maxMode", ${maxMode}.`,
        )
    },

    setup({ optional }) {
      const shared: Shared = {
        store:
          optional(ProjectGrants) ?? (home === undefined ? grantsInMemory() : grantsInFiles(home)),
        open: new Map(),
        options,
        updates: new Set(),
      }
      optional(LiveOptions)?.follow<PermissionsOptions>('permissions', next => {
        shared.options = next
        for (const update of shared.updates) update()
        return true
      })
      return shared
    },

    async apply({ hooks, session, agent, provide, use, optional }, shared) {
      const { store, open, updates } = shared
      const tools = use(Tools)
      const places = await Places.of(optional(Workspace), session.cwd, home)
      const rules = new SessionRules(agent, tools, places)
      // The same path on another machine is another project, and a backend may give every `cwd` one root.
      const address = places.workspace?.address
      const project = address ? `${address} ${session.cwd ?? ''}` : places.folder
      const grants = new Grants(agent, store, project)
      const limit = optional(AccessLimit) ?? unlimited
      const approvals = new Approvals(limit, async granted => {
        await grants.add(granted)
        for (const [each, its] of open) if (its === project) each.reconsider()
      })
      const sandbox = new SessionSandbox(places.workspace)
      const modes = new Modes(agent, shared.options, sandbox, limit, () => approvals.reconsider())
      const layer: Policy['layer'] = kind => Layers[kind] && optional(Layers[kind])
      const models = optional(Models)
      const policy = {
        session,
        tools,
        places,
        rules,
        grants,
        modes,
        sandbox,
        models,
        reviewMs,
        layer,
      }
      const gate = new Gate(policy, approvals)
      let removeOwnRules = rules.add(shared.options)
      const update = (): void => {
        removeOwnRules()
        removeOwnRules = rules.add(shared.options)
        if (open.has(approvals)) rules.review()
        modes.configure(shared.options)
        approvals.reconsider()
      }
      updates.add(update)

      controls.set(agent, { approvals, grants, modes, rules })
      provide(Permissions, gate)

      hooks.open.tap('restore', async () => {
        await modes.restore()
        open.set(approvals, project)
      })
      hooks.close.tap('forget', () => {
        open.delete(approvals)
        updates.delete(update)
      })

      // For a session without a turn, such as doctor's. At the opening, tools may be yet to come.
      hooks.close.tap({ name: 'review-rules', stage: 'first' }, () => rules.review())

      // Last: the MCP servers have listed their tools, and no compaction can drop the note.
      hooks.beforeStep.tap({ name: 'rules-and-mode', stage: 'last' }, caller => {
        rules.review()
        return modes.tell(caller)
      })

      hooks.appended.tap({ name: 'mode', types: ['splice'] }, forgetMode)
      // Outermost, so that an abandoned review is not retried.
      hooks.model.tap({ name: 'abandon', stage: 'enter' }, endWithReview)

      hooks.turn.tap({ name: 'repair-rules', stage: 'first' }, next => () => {
        rules.review()
        return next()
      })

      hooks.tool.tap({ name: 'logs', stage: 'observe' }, recordLogs(places))

      // After any stage that a guard can name, so that nobody is asked about a doomed call.
      // The parts of a call are judged with it, so that one answer covers them all.
      hooks.guard.tap({ name: 'gate', stage: 'verify' }, (call, caller) =>
        call.partOf ? undefined : gate.decide(call, caller),
      )
    },
  }),
})
