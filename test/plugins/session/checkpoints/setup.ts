import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { wrapService } from 'taploop/kit'
import { defaultPlugins, toolPlugin, Workspace, workspace } from 'taploop/plugins'
import { call, collectEvents, resultsOf, scriptedModel } from 'taploop/testing'
import { tempFolder, testEngine } from '../../../support/fixtures.ts'

export const write = (file_path, content) => call('Write', { file_path, content })
export const edit = (file_path, old_string, new_string) =>
  call('Edit', { file_path, old_string, new_string })
export const bash = command => call('Bash', { command })
/** Calls a stranger's tool, which writes any bytes by itself or, given none, removes the file. */
export const put = (path, bytes) =>
  call('Put', { path, hex: bytes === undefined ? undefined : Buffer.from(bytes).toString('hex') })

/** A session on the default plugins, in a folder of these files. */
export async function project(contents = {}, options = {}) {
  const { cwd = tempFolder(contents), id = 'one', preset, plugins = [], duringPut } = options
  const at = path => join(cwd, path)
  const save = (path, bytes) =>
    bytes === undefined ? rmSync(at(path), { force: true }) : writeFileSync(at(path), bytes)
  const putTool = toolPlugin({
    name: 'Put',
    description: 'Writes or removes a file.',
    inputSchema: { type: 'object' },
    operations: ({ path }) => [{ kind: 'edit', path: at(path) }],
    async run({ path, hex }) {
      save(path, hex === undefined ? undefined : Buffer.from(hex, 'hex'))
      await duringPut?.()
      return 'Put.'
    },
  })
  const model = scriptedModel()
  // On a loaded machine, any command may take longer than the default.
  const checkpoints = preset?.checkpoints !== false && { trustedMs: 60_000, ...preset?.checkpoints }
  const all = defaultPlugins({ permissions: { mode: 'bypass' }, ...preset, checkpoints })
  const engine = await testEngine([...all, model, putTool, ...plugins])
  const session = await engine.openSession({ cwd, id, interactive: options.interactive })
  const events = collectEvents(session)

  /** Plays a turn of these replies, all of whose calls must succeed, and gives its id. */
  async function turn(words, ...replies) {
    const from = events.length
    const known = resultsOf(session).length
    model.add(...replies, 'Done.')
    const { status, error } = await session.send(words)
    const failed = resultsOf(session)
      .slice(known)
      .find(result => result.status !== 'ok')
    if (status !== 'done' || failed) throw new Error(JSON.stringify(error ?? failed))
    return events.slice(from).find(event => event.type === 'turn.started').turnId
  }
  return {
    cwd,
    at,
    save,
    engine,
    session,
    model,
    events,
    turn,
    onDisk: (path, encoding = 'utf8') =>
      existsSync(at(path)) ? readFileSync(at(path), encoding) : undefined,
    list: () => session.call('checkpoint.list'),
    changes: (id, more) => session.call('checkpoint.changes', { id, ...more }),
    revert: (id, path, more) => session.call('checkpoint.revert', { id, path, ...more }),
    rewind: (id, more) => session.call('checkpoint.rewind', { id, ...more }),
  }
}

export const reasons = ({ conflicts }) => conflicts.map(({ reason }) => reason)
export const kinds = ({ cannotUndo }) => cannotUndo.map(({ kind }) => kind)

/** The workspace, with what `change` makes of its `disk`. */
export const withDisk = change =>
  wrapService({ ...workspace(), name: 'own', replaces: 'workspace' }, Workspace, inner => ({
    ...inner,
    disk: change(inner.disk),
  }))
