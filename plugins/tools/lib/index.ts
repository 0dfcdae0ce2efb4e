// `taploop/kit/tools`: what the file tools share. Unstable: it may change in any release.
export { type Changer, changeTool, type Found } from './change.ts'
export {
  bufferOf,
  filePath,
  isBinary,
  isUtf16,
  maxFileBytes,
  missing,
  statFile,
} from './contents.ts'
export { unifiedDiff } from './diff.ts'
export { forgetSeen, type ReadHash, recordRead, restoreSeen } from './read-hashes.ts'
export { lineCutMark, lineLabel } from './shown.ts'
