import { AsyncLocalStorage } from 'node:async_hooks'
import { realpath } from 'node:fs/promises'
import { type Output, type Plugin, TaploopError } from 'taploop'
import { wrapService } from 'taploop/kit'
import {
  Permissions,
  type PermissionsService,
  rulesNaming,
  type ToolContext,
  Workspace,
  type WorkspaceService,
} from 'taploop/plugins'

/** A file whose editor holds changes that are not on disk. */
export interface Unsaved {
  readonly path: string
  /** `undefined` if its editor does not hold text, as a notebook's does not. */
  text(): Promise<string | undefined>
}

/** The files that are unsaved at this moment. */
export type ListUnsaved = () => readonly Unsaved[]

/** What `Read` is to find at a path, for as long as it runs. */
type Reading = AsyncLocalStorage<{ readonly path: string; readonly bytes: Buffer }>

/** These may come across files that their input does not name. */
const mayReadAnyFile = ['Grep', 'Bash']

/** The same plugins, in which `Read` shows unsaved text, and nothing else touches its file. */
export function respectingUnsaved(plugins: readonly Plugin[], list: ListUnsaved): Plugin[] {
  const reading: Reading = new AsyncLocalStorage()
  const wrapped = plugins.map(plugin =>
    wrapService(plugin, Workspace, workspace => protect(workspace, list, reading)),
  )
  return [...wrapped, unsavedEdits(list, reading)]
}

/** A revert or a rewind passes no guard, so the last word is here. */
function protect(inner: WorkspaceService, list: ListUnsaved, reading: Reading): WorkspaceService {
  const demandSaved = async (path: string): Promise<void> => {
    if (await find(list, inner.resolve(path)))
      throw new TaploopError('unsaved_edits', `${path} has unsaved edits. Save or undo them first.`)
  }
  return {
    ...inner,
    local: inner.local,
    async read(path, maxBytes) {
      const shown = reading.getStore()
      return shown?.path === path ? shown.bytes : inner.read(path, maxBytes)
    },
    write: (path, bytes, mode) => demandSaved(path).then(() => inner.write(path, bytes, mode)),
    remove: path => demandSaved(path).then(() => inner.remove(path)),
  }
}

function unsavedEdits(list: ListUnsaved, reading: Reading): Plugin {
  return {
    name: 'unsaved-edits',
    needs: [Workspace, Permissions],
    apply({ hooks, use }) {
      const [workspace, gate] = [use(Workspace), use(Permissions)]

      // Ahead of the gate, so that nobody is asked about a call that cannot run.
      hooks.guard.tap('unsaved-edits', async (call, agent) => {
        const path = await touched(list, gate, { call, agent, signal: agent.signal })
        return path === undefined ? undefined : { deny: refusal(path) }
      })

      hooks.tool.tap('unsaved-edits', (next, agent) => async call => {
        const context = { call, agent, signal: agent.signal }
        if (call.name === 'Read') return readUnsaved(String(call.input.file_path), () => next(call))
        // The person may have typed while the call waited for approval.
        const path = await touched(list, gate, context)
        if (path !== undefined) throw new TaploopError('unsaved_edits', refusal(path))
        const output = await next(call)
        const paths = mayReadAnyFile.includes(call.name) ? list().map(each => each.path) : []
        if (paths.length === 0) return output
        const names = await gate.visible({ paths, root: workspace.root, reveals: 'names' }, context)
        if (names.length === 0) return output
        return noted(
          output,
          `This saw only the saved text of ${names.join(', ')}. Read shows the user's unsaved edits.`,
        )
      })

      async function readUnsaved(path: string, read: () => Promise<Output>): Promise<Output> {
        const unsaved = await find(list, path)
        if (!unsaved) return read()
        const text = await unsaved.text()
        const sizes = [text?.length ?? Infinity, (await workspace.stat(path))?.size ?? 0]
        // `Read` streams a larger file from the disk.
        if (text === undefined || Math.max(...sizes) > 10_000_000)
          throw new TaploopError('unsaved_edits', refusal(path))
        const output = await reading.run({ path, bytes: Buffer.from(text) }, read)
        return noted(
          output,
          "This is the unsaved text in the user's editor. The file cannot be changed until they save it.",
        )
      }
    },
  }
}

/** The first unsaved file that a call would change, or read from the disk, as the gate sees it. */
async function touched(
  list: ListUnsaved,
  gate: PermissionsService,
  context: ToolContext,
): Promise<string | undefined> {
  if (context.call.name === 'Read') return undefined
  for (const { path } of list()) {
    const file = { path, realPath: await real(path) }
    for (const tool of ['Edit', 'Read'] as const)
      for (const rule of rulesNaming(tool, file, undefined))
        if (await gate.matches?.(rule, context)) return path
  }
  return undefined
}

async function find(list: ListUnsaved, path: string): Promise<Unsaved | undefined> {
  if (list().length === 0) return undefined
  const wanted = await real(path)
  for (const each of list()) if ((await real(each.path)) === wanted) return each
  return undefined
}

const real = (path: string): Promise<string> => realpath(path).catch(() => path)

const refusal = (path: string): string =>
  `${path} has unsaved edits in the user's editor, and this call may use the file on disk. Nothing was done. Ask the user to save it.`

function noted(output: Output, note: string): Output {
  return { ...output, content: [...output.content, { type: 'text', text: `[${note}]` }] }
}
