import { abortable, createEngine, type Engine } from 'taploop'
import type { DefaultOptions } from 'taploop/plugins'
import type { Flags } from '../setup/arguments.ts'
import { assemble, loadPlugins } from '../setup/load-plugins.ts'
import type { Environment } from '../setup/models.ts'
import { loadOptions } from '../setup/settings.ts'
import type { Editor } from './editor.ts'
import { type Originals, withEditorFiles } from './files.ts'

/** How long closing waits for an engine that is still starting, as when it downloads a model. */
const closeTimeoutMs = 3000

/**
 * One engine for each distinct set of options. Most often that is one in all, but the settings may
 * change while the editor is open, and what a sandbox may read depends on the folder.
 */
export class Engines {
  readonly originals: Originals = new WeakMap()
  readonly #editor: Editor
  readonly #flags: Flags
  readonly #env: Environment
  readonly #byOptions = new Map<string, Promise<Engine>>()
  readonly #closing = new AbortController()

  constructor(editor: Editor, flags: Flags, env: Environment) {
    this.#editor = editor
    this.#flags = flags
    this.#env = env
  }

  /** The engine for a new session in this folder, by the settings as they are now. */
  async for(cwd: string): Promise<Engine> {
    const options = await loadOptions(this.#flags, this.#env, cwd)
    this.#closing.signal.throwIfAborted()
    const key = JSON.stringify(options)
    const engine = this.#byOptions.get(key) ?? this.#create(options)
    this.#byOptions.set(key, engine)
    engine.catch(() => this.#byOptions.delete(key))
    return engine
  }

  async close(): Promise<void> {
    this.#closing.abort()
    const closing = [...this.#byOptions.values()].map(async starting => {
      const engine = await abortable(starting, this.#closing.signal, closeTimeoutMs).catch(() => {})
      await engine?.close()
    })
    await Promise.allSettled(closing)
    await Promise.all(closing)
  }

  async #create(options: DefaultOptions): Promise<Engine> {
    const plugins = await assemble(options, await loadPlugins(this.#flags.plugin ?? [], options))
    return createEngine({ plugins: withEditorFiles(plugins, this.#editor, this.originals) })
  }
}
