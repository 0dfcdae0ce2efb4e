import { sep } from 'node:path'
import { messageOf, type SessionContext } from 'taploop'
import type { MarkdownRegistry, Origin, WorkspaceService } from 'taploop/kit'
import {
  type Actions,
  answersNone,
  defineAction,
  defineSessionValue,
  idleAgent,
  type MarkdownListing,
  noArguments,
  Permissions,
  type SessionValue,
  Tools,
  Workspace,
} from 'taploop/kit'
import { isStall, repositoryRoot } from 'taploop/kit/workspace'
import { projectFolderOf } from '../extension-folders.ts'
import { Stamps, stampIn } from '../stamps.ts'
import { ParsedFiles } from './parsed.ts'
import { type MarkdownOptions, presentPlaces, projectFolders, usualPlaces } from './places.ts'
import {
  type Kept,
  type Kind,
  keptWith,
  type Named,
  type Place,
  type Scan,
  scan,
  stillFits,
} from './scan.ts'
import { type Install, settle } from './settle.ts'
import { hostSource, projectSource, type Source } from './sources.ts'

/** What the sessions of an engine have in common for one kind of file. */
export interface Collection<Item extends Named> {
  readonly kind: Kind<Item>
  readonly options: MarkdownOptions
  readonly parsed: ParsedFiles
  readonly sessions: SessionValue<MarkdownFiles<Item>>
}

const precedence = ['project', 'user', 'built-in']
const rank = ({ scope }: Place): number => precedence.indexOf(scope)

/** Keeps a session's files of one kind: finds them, settles clashes, and tells what happened. */
export class MarkdownFiles<Item extends Named> implements MarkdownRegistry {
  readonly #context: SessionContext
  readonly #collection: Collection<Item>
  readonly #install: Install<Item>
  #added: readonly Place[] = []
  /** Those of the usual places that are there. */
  #usual: readonly Place[] | undefined
  /** The top of the repository, and the usual folders that were there, at the last search. */
  #top: string | undefined
  #present: Stamps | undefined
  #remoteStamp: string | undefined
  #scans: Map<Place, Scan<Item> & { readonly stamps: Stamps }> | undefined
  #reported: Set<string> | undefined
  #rows: MarkdownListing[] = []
  #stale = true
  #running: Promise<void> | undefined

  /** `install` is first called when there is a place to read. */
  constructor(context: SessionContext, collection: Collection<Item>, install: Install<Item>) {
    this.#context = context
    this.#collection = collection
    this.#install = install
    const { hooks, agent } = context
    collection.sessions.set(agent, this)
    const refresh = (): Promise<void> | undefined => this.#refresh()
    const catchUp = (): Promise<void> | undefined =>
      this.#running?.then(catchUp) ?? this.#noticeChanges() ?? this.#refresh()
    const update = (): Promise<void> | undefined => this.#look()?.then(catchUp) ?? catchUp()
    // Last, so that a project's deny rules are in force.
    hooks.open.tap({ name: 'read', stage: 'last' }, refresh)
    hooks.input.tap({ name: 'read', stage: 'first' }, () => {
      const workspace = this.#context.optional(Workspace)
      return workspace?.address ? this.#noticeRemote(workspace).then(update) : update()
    })
    hooks.beforeStep.tap({ name: 'read', stage: 'first' }, refresh)
    hooks.action.tap({ name: 'read', stage: 'first', data: answersNone }, action =>
      action === 'command.list' || action === 'command.access' ? update() : undefined,
    )
  }

  add(origin: Origin): () => void {
    const place = { ...origin }
    this.#added = [...this.#added, place]
    this.invalidate()
    return () => {
      if (!this.#added.includes(place)) return
      this.#added = this.#added.filter(each => each !== place)
      this.invalidate()
    }
  }

  invalidate(): void {
    this.#stale = true
  }

  async list(): Promise<MarkdownListing[]> {
    await this.#look()
    this.#noticeChanges()
    await this.#refresh()
    return this.#rows
  }

  async reload(): Promise<MarkdownListing[]> {
    await this.#running
    this.#usual = this.#reported = undefined
    this.#scans &&= new Map()
    this.invalidate()
    return this.list()
  }

  #look(): Promise<unknown> | undefined {
    const scans = [...(this.#scans?.values() ?? [])]
    const looks = [this.#present?.look(), ...scans.map(({ stamps }) => stamps.look())]
    return looks.some(Boolean) ? Promise.all(looks) : undefined
  }

  /** Forgets what has changed on disk. It runs for each input, so it reads no file and never waits. */
  #noticeChanges(): undefined {
    if (this.#present?.changed().length) {
      this.#usual = undefined
      this.invalidate()
    }
    for (const [place, { stamps }] of this.#scans ?? []) {
      if (stamps.changed().length === 0) continue
      this.#scans?.delete(place)
      this.invalidate()
    }
  }

  /** This machine's disk tells nothing of changes to a project that lies elsewhere. */
  async #noticeRemote(workspace: WorkspaceService): Promise<void> {
    await this.#running
    if ((await this.#stampRemote(workspace)) === this.#remoteStamp) return
    for (const place of this.#scans?.keys() ?? [])
      if (place.scope === 'project') this.#scans?.delete(place)
    this.#usual = undefined
    this.invalidate()
  }

  #stampRemote(workspace: WorkspaceService): Promise<string> {
    const usual = projectFolders(this.#collection.kind, workspace.root, this.#top ?? workspace.root)
    const read = [...(this.#scans ?? [])].flatMap(([{ scope }, { stamps }]) =>
      scope === 'project' ? stamps.paths() : [],
    )
    return stampIn(workspace, [...usual, ...read])
  }

  /** Gives nothing to wait for if all is up to date. */
  #refresh(): Promise<void> | undefined {
    if (this.#stale) this.#running ??= this.#catchUp()
    return this.#running
  }

  async #catchUp(): Promise<void> {
    try {
      while (this.#stale) {
        this.#stale = false
        await this.#update().catch(error => {
          this.#stale ||= isStall(error)
          throw error
        })
        const workspace = this.#context.optional(Workspace)
        if (workspace?.address) this.#remoteStamp = await this.#stampRemote(workspace)
      }
    } finally {
      this.#running = undefined
    }
  }

  async #update(): Promise<void> {
    const context = this.#context
    const { kind, options, parsed } = this.#collection
    const workspace = context.optional(Workspace)
    const top = workspace && ((await repositoryRoot(workspace)) ?? workspace.root)
    if (top !== this.#top) this.#usual = undefined
    this.#top = top
    if (!this.#usual) this.#present = presentPlaces(kind, options, workspace?.root, top)
    const usual =
      this.#usual ??
      (await usualPlaces(kind, options, workspace && top ? { workspace, top } : undefined))
    this.#usual = usual
    const places = [...usual, ...this.#added].sort((a, b) => rank(a) - rank(b))
    if (places.length === 0 && !this.#scans) return

    const project =
      workspace &&
      top &&
      projectSource(workspace, context.use(Permissions), top, idleAgent(context))
    const hasTool = (name: string): boolean =>
      context.use(Tools).get(name, context.agent) !== undefined
    const read = async (place: Place, stamps: Stamps, kept: Kept): Promise<Scan<Item>> => {
      const source = place.scope === 'project' ? project : hostSource
      // A sandbox may hide whether a usual folder exists.
      const quiet = usual.includes(place) && place.scope !== 'built-in'
      try {
        if (!source) throw new Error('the engine has no workspace')
        if (quiet && !(await source.typeOf(place.path))) return { loaded: [], skipped: [] }
        const variables = variablesOf(place, workspace?.root)
        return await scan(
          kind,
          place,
          stamping(source, stamps),
          parsed,
          { variables, hasTool, trusted: context.session.trusted },
          kept,
        )
      } catch (error) {
        if (isStall(error)) throw error
        return { loaded: [], skipped: [{ path: place.path, reason: messageOf(error), quiet }] }
      }
    }
    const scans = new Map<Place, Scan<Item> & { readonly stamps: Stamps }>()
    // In order, so that the places which take precedence get the room.
    let kept: Kept = { whole: 0, frontMatter: 0 }
    for (const place of places) {
      const stamps = new Stamps()
      stamps.add(place.path)
      const known = this.#scans?.get(place)
      const found =
        known && stillFits(known, kept) ? known : { ...(await read(place, stamps, kept)), stamps }
      scans.set(place, found)
      kept = keptWith(kept, found.loaded)
    }
    this.#scans = scans
    if (!context.signal.aborted)
      this.#rows = settle(this.#scans, this.#install, row => this.#report(row))
  }

  #report({ status, path, reasons }: MarkdownListing): void {
    const kind = this.#collection.kind.name.replace('-', '_')
    for (const reason of reasons) {
      const message = `${path}${status === 'loaded' ? '' : ` is ${status}`}: ${reason.replace(/\.$/, '')}.`
      this.#reported ??= new Set()
      if (this.#reported.has(message)) continue
      this.#reported.add(message)
      const code = `${kind}_${status === 'loaded' ? 'adjusted' : status}`
      const level = status === 'shadowed' ? 'info' : 'warning'
      this.#context.agent.emit({ type: 'diagnostic', level, code, message })
    }
  }
}

/** The `setup` of a plugin for one kind of file, and its actions `KIND.list` and `KIND.reload`. */
export function markdownCollection<Item extends Named>(
  kind: Kind<Item>,
  options: MarkdownOptions,
): { actions: Actions; setup(): Collection<Item> } {
  const { name, folder } = kind
  const sessions = defineSessionValue<MarkdownFiles<Item>>()
  const actions: Actions = [
    defineAction({
      name: `${name}.list`,
      description: `List the files in \`${folder}\`, each with whether it is loaded.`,
      access: 'read',
      schema: noArguments,
      run: (_args, agent) => sessions.of(agent).list(),
    }),
    defineAction({
      name: `${name}.reload`,
      description: `Read the files in \`${folder}\` again.`,
      access: 'use',
      schema: noArguments,
      run: (_args, agent) => sessions.of(agent).reload(),
    }),
  ]
  return { actions, setup: () => ({ kind, options, sessions, parsed: new ParsedFiles() }) }
}

/** The same source, with a stamp taken of each folder and file before it is read. */
function stamping(source: Source, stamps: Stamps): Source {
  return {
    ...source,
    list(path) {
      stamps.add(path + sep)
      return source.list(path)
    },
    read(path) {
      stamps.add(path)
      return source.read(path)
    },
  }
}

/** A project's file belongs to the folder that holds its `.claude`, wherever the session starts. */
function variablesOf({ path, scope, bundle }: Place, root?: string): Record<string, string> {
  const folder = root && scope === 'project' && projectFolderOf(path, root)
  const shown = Object.entries(bundle?.variables ?? {}).filter(
    ([name]) => !bundle?.secrets?.includes(name),
  )
  return {
    ...(root && { CLAUDE_PROJECT_DIR: root }),
    ...Object.fromEntries(shown),
    ...(folder && { CLAUDE_PROJECT_DIR: folder }),
  }
}
