export { proxyFor } from 'taploop/kit'
export {
  type AdapterDefinition,
  type ModelClient,
  ModelError,
  type ModelErrorCode,
  type ModelErrorDetails,
  modelAdapter,
  type NamedProvider,
  namedProviders,
  type Objection,
} from 'taploop/kit/models'
export { anthropic } from './anthropic/index.ts'
export {
  type CloudOptions,
  type CloudRoute,
  cloudAdapter,
  type SdkClass,
  type SdkClient,
} from './cloud.ts'
export { type ModelsOptions, models } from './models/index.ts'
export { openai } from './openai/index.ts'
export { openaiCompatible } from './openai-compatible/index.ts'
