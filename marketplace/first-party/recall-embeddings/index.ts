import { join } from 'node:path'
import { messageOf } from 'taploop'
import { configurable, HostProxy, Ranker } from 'taploop/kit'
import { modelFile } from './files.ts'
import { cachedModel, type Model } from './model.ts'
import { loadEncoder } from './onnx.ts'
import { FusedIndex } from './ranking.ts'

/** Options of `recall-embeddings`. */
export interface RecallEmbeddingsOptions {
  /** The loader sets this. A downloaded model is kept in its folder `models`. */
  readonly home?: string
  /**
   * An ONNX model's name on Hugging Face, or the absolute path of a folder that holds one. Default:
   * `Xenova/all-MiniLM-L6-v2`.
   */
  readonly model?: string
  /** Where models are downloaded from. Default: `https://huggingface.co`. */
  readonly hub?: string
  /** How long one search may spend on the vectors of new passages. Default: 20,000. */
  readonly maxMs?: number
  /** How many of an agent's passages get vectors. Default: 20,000. */
  readonly maxPassages?: number
}

const text = { type: 'string', minLength: 1 }
const count = { type: 'integer', minimum: 1 }

/** Has `Recall` rank passages by their meaning as well as by their words. */
export default configurable<RecallEmbeddingsOptions, Model>({
  name: 'recall-embeddings',
  properties: {
    home: text,
    model: text,
    hub: { type: 'string', pattern: '^https?://' },
    maxMs: count,
    maxPassages: count,
  },
  create: ({
    home,
    model = 'Xenova/all-MiniLM-L6-v2',
    hub = 'https://huggingface.co',
    maxMs = 20_000,
    maxPassages = 20_000,
  }) => ({
    provides: [Ranker],
    uses: [HostProxy],
    setup({ onClose, optional }) {
      const closing = new AbortController()
      onClose(() => closing.abort())
      const folder = home && join(home, 'models')
      const origin = { model, hub, folder, proxies: optional(HostProxy) ?? {} }
      const read = (file: string) => modelFile(file, origin, closing.signal)
      return cachedModel(() => loadEncoder(read), maxPassages)
    },
    apply({ provide, agent }, loaded) {
      const onFailure = (error: unknown): void => {
        const message = `Recall went by words alone, since the model ${model} failed: ${messageOf(error)}`
        agent.emit({ type: 'diagnostic', level: 'warning', code: 'embeddings_failed', message })
      }
      const terms = { model: loaded, maxMs, maxPassages, onFailure }
      provide(Ranker, { createIndex: async byWords => new FusedIndex(await byWords(), terms) })
    },
  }),
})
