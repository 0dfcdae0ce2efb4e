import { createHash } from 'node:crypto'
import { join } from 'node:path'
import {
  type ActiveAgent,
  type Agent,
  messageOf,
  type Output,
  type SessionContext,
  TaploopError,
  type Traits,
} from 'taploop'
import {
  Agents,
  defineSessionValue,
  idleAgent,
  inOrder,
  Permissions,
  type RewindOutcome,
  type SubagentStart,
  withDeadline,
} from 'taploop/kit'
import { isSecret } from 'taploop/kit/permissions'
import { fileServices } from 'taploop/kit/tools'
import { isEmpty, isUnresolved, type Work, workOf } from './changes.ts'
import { type Tree, Trees } from './trees.ts'
import { instructionsFor, outcomeOf, summaryOf } from './wording.ts'

declare module 'taploop' {
  interface Entries {
    /** The sub-agent with this key works in the work tree of this name. */
    'worktree.assigned': { readonly key: string; readonly name: string }
    /** This session has merged from the work tree of this name. */
    'worktree.merged': { readonly name: string }
  }
}

/** What the plugin was applied with. All else is made when a session first has a work tree. */
export const sessions = defineSessionValue<{
  readonly context: SessionContext
  readonly home: string | undefined
  used?: SessionTrees
}>()

/** The work trees of an agent's session. */
export function treesOf(agent: Agent): SessionTrees {
  const own = sessions.of(agent)
  own.used ??= new SessionTrees(own.context, own.home)
  return own.used
}

/** A tree that is not tidied in this time stays, which loses nothing. */
const closeMs = 10_000

/** One session's part in its repository's work trees. */
export class SessionTrees {
  /** By the key of the sub-agent. */
  readonly assigned = new Map<string, string>()
  /** The trees that have been merged here. */
  readonly merged = new Set<string>()
  /** When the main agent's turns began, by their ids, since it first had to do with a tree. */
  readonly turns = new Map<string, number>()
  readonly #context: SessionContext
  readonly #home: string | undefined
  #trees: Trees | undefined

  constructor(context: SessionContext, home: string | undefined) {
    this.#context = context
    this.#home = home
    const { hooks, optional } = context
    optional(Agents)?.hooks?.afterEnd.tap('outcome', (output, agent) => this.#ended(output, agent))
    hooks.turn.tap('working', (next, agent) => {
      if (!agent.parentId) this.turns.set(agent.turnId, Date.now())
      const top = agent.parentId === 'main' && agent.traits.worktree?.top
      if (top) this.#trees?.holds.extend(top, agent.signal)
      return next
    })
    let unmerging: Promise<void> | undefined
    hooks.event.tap('rewound', event => {
      if (event.type !== 'checkpoint.restored' || this.merged.size === 0) return
      unmerging = this.#unmerge(event.id, event.files).catch(error =>
        this.#warn(
          'worktree_failed',
          `Merged work may be missing from its tree. Undo the rewind to get it back. ${messageOf(error)}`,
        ),
      )
    })
    hooks.close.tap('tidy', async () => {
      // A tree that is coming back gets all the time that it needs.
      await unmerging
      await withDeadline(closeMs, new Error(), new AbortController().signal, () =>
        this.#tidy(),
      ).catch(() => {})
    })
  }

  /** Runs `work` after all earlier work on this session's trees. */
  use<Value>(work: (trees: Trees) => Promise<Value>): Promise<Value> {
    return inOrder(this, async () => {
      this.#trees ??= await Trees.of(fileServices.of(this.#context.agent).workspace, this.#home)
      return work(this.#trees)
    })
  }

  /** Gives a sub-agent the tree that it had while that holds unmerged work, and else a new one. */
  prepare(traits: Traits, start: SubagentStart): Promise<Traits> {
    const { key, description, signal } = start
    const { session, agent: main, use } = this.#context
    const gate = use(Permissions)
    return this.use(async trees => {
      signal.throwIfAborted()
      const name = this.assigned.get(key) ?? nameFor(description, `${session.id} ${key}`)
      await refuseIfHeld(trees, name)
      const old = await trees.find(name)
      const work = old && (await workOf(trees, old, signal))
      const isThere = work && !isEmpty(work)
      if (!isThere && gate.modes?.current === 'plan')
        throw new TaploopError(
          'worktree_unavailable',
          'Plan mode allows only reading, which needs no work tree. Do without isolation.',
        )
      if (!this.assigned.has(key)) await main.append({ type: 'worktree.assigned', key, name })
      this.assigned.set(key, name)
      // In no mode is an untracked secret copied, since it would be in a commit.
      const keeps = (all: string[]) => {
        const paths = all.filter(path => !isSecret(path))
        const root = trees.project
        return gate.visible({ paths, root, reveals: 'contents', asWorkspace: true }, start)
      }
      const worktree = trees.placeOf(name)
      if (work && !isThere) await trees.remove(work.tree)
      if (isThere) await trees.holds.take(worktree.top, signal)
      else await trees.make({ name, description, session: session.id }, keeps, signal)
      const told = instructionsFor(worktree)
      const prompt = traits.prompt?.includes(told)
        ? traits.prompt
        : `${traits.prompt ?? ''}\n\n${told}`
      return { ...traits, worktree, prompt }
    })
  }

  /** The tree of this name, in which no agent is at work. */
  async idleTree(trees: Trees, name: string, agent: ActiveAgent): Promise<Tree> {
    const tree = await trees.find(name)
    if (!tree)
      throw new TaploopError(
        'unknown_worktree',
        `No work tree is named ${JSON.stringify(name)}.\n${await this.listing(trees, agent)}`,
      )
    await refuseIfHeld(trees, name)
    return tree
  }

  /** Says what each of the repository's trees holds. */
  async listing(trees: Trees, agent: ActiveAgent): Promise<string> {
    const lines: string[] = []
    for (const name of await trees.list())
      try {
        const tree = await trees.find(name)
        if (!tree) continue
        const state = (await trees.isHeld(name))
          ? 'an agent works in it'
          : summaryOf(await workOf(trees, tree, agent.signal))
        const whose = tree.session === this.#context.session.id ? '' : ', from another session'
        lines.push(
          `- ${name} (${JSON.stringify(tree.description)}${whose}): ${state}. ${trees.placeOf(name).top}`,
        )
      } catch (error) {
        agent.signal.throwIfAborted()
        lines.push(`- ${name}: ${messageOf(error)}`)
      }
    return lines.length > 0
      ? `Work trees:\n${lines.join('\n')}`
      : 'This repository has no work trees of agents.'
  }

  /** The paths, from the top of the repository, of which the main agent may learn this much. */
  async visible(
    trees: Trees,
    names: readonly string[],
    reveals: 'names' | 'contents',
  ): Promise<Set<string>> {
    const { project: root } = trees
    const { signal } = new AbortController()
    const agent = idleAgent({ agent: this.#context.agent, signal })
    const context = { call: { id: 'worktree', name: 'Merge', input: {} }, agent, signal }
    const paths = names.map(name => join(root, name))
    const shown = new Set(
      await this.#context
        .use(Permissions)
        .visible({ paths, root, reveals, asWorkspace: true }, context),
    )
    return new Set(names.filter(name => shown.has(join(root, name))))
  }

  /** Work without the names that a rule hides. */
  async shown(trees: Trees, { changes, others }: Work): Promise<Work> {
    const names = await this.visible(
      trees,
      [...changes.map(({ path }) => path), ...others],
      'names',
    )
    const named = (path: string): string => (names.has(path) ? path : '(hidden by a rule)')
    return {
      changes: changes.map(each => ({ ...each, path: named(each.path) })),
      others: others.map(named),
    }
  }

  /** Stores what a merge has brought. The tree stays for now, since a rewind may take that back. */
  async recordMerge(trees: Trees, name: string, merged: Tree['merged']): Promise<void> {
    const tree = await trees.find(name)
    if (tree) await trees.save({ ...tree, merged: [...tree.merged, ...merged] })
    if (!this.merged.has(name)) await this.#context.agent.append({ type: 'worktree.merged', name })
    this.merged.add(name)
  }

  #ended(output: Output, { traits: { worktree } }: Agent): Promise<Output> | undefined {
    if (!worktree) return undefined
    const { name, top } = worktree
    return this.use(async trees => {
      await trees.holds.release(top)
      const tree = await trees.find(name)
      if (!tree) throw new TaploopError('unknown_worktree', `Its work tree ${top} is gone.`)
      const work = await workOf(trees, tree)
      if (isEmpty(work) && work.tree.merged.length === 0) await trees.remove({ name })
      const text = outcomeOf(worktree, await this.shown(trees, work))
      const details = {
        ...output.details,
        ...(!isEmpty(work) && { worktree: { name, path: top } }),
      }
      return { ...output, content: [...output.content, { type: 'text', text }], details }
    })
  }

  /** Forgets the merges that a rewind has taken back, so that their trees have them to give again. */
  #unmerge(checkpoint: string, files: RewindOutcome['files']): Promise<void> {
    const since = this.turns.get(checkpoint) ?? 0
    const restored = new Set(files.map(({ path }) => path))
    return this.use(async trees => {
      for (const name of await trees.list()) {
        const tree = await trees.stored(name).catch(() => undefined)
        if (!tree) continue
        const merged = tree.merged.filter(
          ({ path, time }) => time < since || !restored.has(join(trees.project, path)),
        )
        if (merged.length === tree.merged.length) continue
        if (!(await trees.find(name))) await trees.remake(tree)
        await trees.save({ ...tree, merged, isUnfinished: undefined })
        this.merged.add(name)
      }
    })
  }

  #warn(code: string, message: string): void {
    this.#context.agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  }

  /** Removes the trees that hold nothing unmerged, and tells of the others. */
  async #tidy(): Promise<void> {
    if (this.assigned.size === 0 && this.merged.size === 0) return
    await this.use(async trees => {
      const own = new Set([...this.assigned.values(), ...this.merged])
      // The others are looked at for what a crash has left half made.
      for (const name of new Set([...own, ...(await trees.list())])) {
        const tree = await trees.find(name).catch(() => undefined)
        if (!tree || !own.has(name) || (await trees.isHeld(name))) continue
        await trees.holds.release(trees.placeOf(name).top)
        const work = await workOf(trees, tree)
        if (isEmpty(work) && !(await isUnresolved(trees, work.tree))) {
          await trees.remove(work.tree, { sweeps: false })
          continue
        }
        const why = isEmpty(work) ? 'its conflicts are not resolved' : summaryOf(work)
        this.#warn('worktree_kept', `The work tree ${name} is kept: ${why}. See /worktrees.`)
      }
      await trees.sweep()
    })
  }
}

async function refuseIfHeld(trees: Trees, name: string): Promise<void> {
  if (await trees.isHeld(name))
    throw new TaploopError(
      'worktree_busy',
      `An agent still works in ${name}. Wait for it to end, or stop it in its session.`,
    )
}

function nameFor(description: string, seed: string): string {
  const words =
    description
      .toLowerCase()
      .match(/[a-z\d]+/g)
      ?.join('-')
      .slice(0, 30) ?? 'agent'
  return `${words.replace(/-$/, '')}-${createHash('sha256').update(seed).digest('hex').slice(0, 8)}`
}
