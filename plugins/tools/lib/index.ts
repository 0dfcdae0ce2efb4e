// `taploop/kit/tools`: what the file tools share. Unstable: it may change in any release.
export { isEarlier } from 'taploop/kit/workspace'
export { type BatchChanger, batchTool, type Changer, changeTool, stepOf } from './change.ts'
export { commandStarts } from './command-starts.ts'
export {
  bufferOf,
  filePath,
  isBinary,
  isSame,
  isUtf16,
  maxFileBytes,
  missing,
  readContents,
  sha256Of,
  sharedEnds,
  statFile,
} from './contents.ts'
export { newlinesIn, unifiedDiff } from './diff.ts'
export {
  excludeFile,
  type IgnoreFile,
  ignoreLimits,
  isIgnored,
  parseRules,
  withFiles,
} from './ignore-rules.ts'
export { resolvePath, workingFolder } from './paths.ts'
export type { Change, Found, Step } from './plan.ts'
export {
  changeLine,
  followEntry,
  forgetReads,
  knowledgeOf,
  type ReadHash,
  recordRead,
  restoreReads,
  watchedReads,
} from './read-hashes.ts'
export { fileServices, useFileServices } from './services.ts'
export { lineCutMark, lineLabel } from './shown.ts'
export { similarNames, withSimilarNames } from './similar-names.ts'
