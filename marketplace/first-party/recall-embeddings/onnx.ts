import { createRequire } from 'node:module'

/** Gives the tokens of a text, each with a vector for what it means there. */
export type Encode = (text: string) => Promise<{ token: string; vector: Float32Array }[]>

// The parts of the libraries that are used. Their own types are not there when Taploop is built.
interface Tokenizers {
  Tokenizer: new (
    json: object,
    config: object,
  ) => { encode(text: string): { ids: number[]; tokens: string[] } }
}
interface Runtime {
  Tensor: new (type: 'int64', data: BigInt64Array, dimensions: number[]) => object
  InferenceSession: { create(model: Uint8Array, options: object): Promise<InferenceSession> }
}
interface InferenceSession {
  readonly inputNames: readonly string[]
  run(inputs: object): Promise<{ readonly last_hidden_state: { readonly data: Float32Array } }>
}

/** As long as the texts that the default model was trained on. */
const maxTokens = 256

/** Loads a sentence encoder. */
export async function loadEncoder(read: (file: string) => Promise<Buffer>): Promise<Encode> {
  const require = createRequire(import.meta.url)
  const { Tokenizer }: Tokenizers = require('@huggingface/tokenizers')
  const { InferenceSession, Tensor }: Runtime = require('onnxruntime-node')
  const json = async (file: string) => JSON.parse(new TextDecoder().decode(await read(file)))
  const tokenizer = new Tokenizer(await json('tokenizer.json'), await json('tokenizer_config.json'))
  // Further threads would spin on cores that commands and other sessions need.
  const options = { intraOpNumThreads: 1 }
  const session = await InferenceSession.create(await read('onnx/model_quantized.onnx'), options)

  return async text => {
    const { ids, tokens } = tokenizer.encode(text)
    // The last token marks the end, and stays.
    ids.splice(maxTokens - 1, ids.length - maxTokens)
    const inputs = session.inputNames.map(name => {
      const values = name === 'input_ids' ? ids : ids.map(() => Number(name === 'attention_mask'))
      return [name, new Tensor('int64', BigInt64Array.from(values, BigInt), [1, ids.length])]
    })
    const { data } = (await session.run(Object.fromEntries(inputs))).last_hidden_state
    const size = data.length / ids.length
    return ids
      .map((_, at) => ({
        token: tokens[at] ?? '',
        vector: data.subarray(at * size, (at + 1) * size),
      }))
      .slice(1, -1)
  }
}
