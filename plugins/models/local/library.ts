// The part of node-llama-cpp that is used. Its own types are not there when Taploop is built.
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { JsonObject } from 'taploop'

/** A call together with its result, which is how the library keeps them. */
export interface FunctionCall {
  readonly type: 'functionCall'
  readonly name: string
  readonly params: JsonObject
  readonly result: string
  readonly startsNewChunk: boolean
}

/** A model's reasoning, or a remark between its calls. */
export interface Segment {
  readonly type: 'segment'
  readonly segmentType: 'thought' | 'comment'
  readonly text: string
  readonly ended: boolean
}

/** One side's turn. All steps between two user messages are one `model` item. */
export type Item =
  | { readonly type: 'system' | 'user'; readonly text: string }
  | { readonly type: 'model'; readonly response: (string | Segment | FunctionCall)[] }

/** The tools, by name. */
export type Functions = Record<string, { description: string; params: JsonObject }>

/** What a model generated. The library runs none of the calls. */
export interface Response {
  readonly fullResponse: readonly (string | Segment)[]
  readonly functionCalls?: readonly { functionName: string; params?: JsonObject }[]
  readonly metadata: { readonly stopReason: string }
}

/** The tokens that a model has evaluated. */
export interface Sequence {
  readonly contextSize: number
  readonly nextTokenIndex: number
  readonly tokenMeter: { readonly usedInputTokens: number; readonly usedOutputTokens: number }
  adaptStateToTokens(tokens: number[], allowShift: boolean): Promise<void>
  evaluateWithoutGeneratingNewTokens(tokens: number[]): Promise<void>
}

/** A sequence, with the model's chat template and grammar for calls. */
export interface Chat {
  readonly sequence: Sequence
  readonly model: Model
  readonly chatWrapper: {
    generateContextState(state: { chatHistory: Item[]; availableFunctions?: Functions }): {
      contextText: { tokenize(tokenizer: unknown): number[] }
    }
  }
  generateResponse(
    history: Item[],
    options: {
      readonly onResponseChunk: (chunk: { segmentType?: string; text: string }) => void
      readonly onFunctionCallParamsChunk: (chunk: {
        functionName: string
        callIndex: number
      }) => void
      readonly [option: string]: unknown
    },
  ): Promise<Response>
}

/** What the start of a GGUF file says. */
export interface FileInfo {
  readonly metadata: { readonly tokenizer?: { readonly chat_template?: string } }
  readonly architectureMetadata: { readonly context_length?: number }
}

/** A model's chat template. `functions` is how it writes calls. */
export interface Wrapper {
  readonly wrapperName: string
  readonly settings: { readonly functions: object }
}

/** Loaded weights. */
export interface Model {
  readonly tokenizer: unknown
  readonly tokens: { readonly shouldPrependBosToken: boolean }
  readonly fileInfo: FileInfo
  readonly trainContextSize: number
  readonly gpuLayers: number
  createContext(options: object): Promise<{ getSequence(): Sequence }>
  dispose(): Promise<void>
}

/** The native binding. */
export interface Llama {
  readonly cpuMathCores: number
  maxThreads: number
  loadModel(options: object): Promise<Model>
  dispose(): Promise<void>
}

/** The package's exports. */
export interface Library {
  getLlama(options: object): Promise<Llama>
  LlamaChat: new (options: { contextSequence: Sequence; chatWrapper: object }) => Chat
  readGgufFileInfo(path: string, options: object): Promise<FileInfo>
  resolveChatWrapper(model: Model): Wrapper
  ChatWrapper: { readonly defaultSettings: Wrapper['settings'] }
  QwenChatWrapper: new () => object
}

/** Imports the library from a folder's `node_modules`, or else from beside this package. */
export function importLibrary(folder?: string): Promise<Library> {
  const require = createRequire(folder ? join(folder, 'package.json') : import.meta.url)
  return import(pathToFileURL(require.resolve('node-llama-cpp')).href)
}
