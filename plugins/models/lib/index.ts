// `taploop/kit/models`: what model adapters share. Unstable: it may change in any release.
export { type AdapterDefinition, type ModelClient, modelAdapter } from './adapter.ts'
export { bareUrl, type Endpoint } from './address.ts'
export { type PricedModel, withCharge } from './charge.ts'
export { type Cloud, clouds, cloudUrl, protocolOf } from './clouds.ts'
export { atLevels, choicesIn, efforts, fieldsFor, levelFor } from './effort.ts'
export {
  ModelError,
  type ModelErrorCode,
  type ModelErrorDetails,
  type Objection,
  withoutKeyLikes,
} from './error.ts'
export { type Assembler, clientFor, openaiEvent } from './exchange.ts'
export { refusalError } from './failures.ts'
export {
  asksSearch,
  cacheMarker,
  hasWebSearch,
  marksCachePoints,
  takesCacheControl,
} from './features.ts'
export { lostNumber, mergeFields, parseJson, toJson } from './json.ts'
export { knownModels } from './known-models.ts'
export { countOf, lookUp } from './lookup.ts'
export {
  callPart,
  hashedId,
  hasText,
  portableId,
  portableName,
  resultContent,
  splitResult,
  textPart,
  withItems,
} from './parts.ts'
export { costOf } from './price.ts'
export { type NamedProvider, namedProviders, quirksOf, vendorOf } from './providers.ts'
export { mustThink } from './refusal-causes.ts'
export { RequestCache } from './request-cache.ts'
export { arePlainHeaders, writtenField } from './request-fields.ts'
export { ThinkSplitter, withThinkBlock } from './think-block.ts'
export {
  bodyEnd,
  type Encoded,
  outputLimit,
  Transcript,
  type Turn,
  type WireFormat,
} from './transcript.ts'
export type { Send } from './transport.ts'
export { usageFrom } from './usage.ts'
