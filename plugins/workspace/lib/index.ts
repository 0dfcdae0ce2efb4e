// `taploop/kit/workspace`: what workspaces share. Unstable: it may change in any release.

export { provideBackend, type WorkspaceDefinition, workspacePlugin } from './backend.ts'
export { stopScript } from './backend-scripts.ts'
export type { Isolation } from './bubblewrap/arguments.ts'
export { descriptorPath, holdRealPath, O_PATH } from './bubblewrap/descriptors.ts'
export { joining } from './bubblewrap/join.ts'
export { type Mount, Mounts } from './bubblewrap/mounts.ts'
export { type Namespaces, namespaceAdvice, startNamespaces } from './bubblewrap/namespaces.ts'
export {
  addSystem,
  findSystem,
  type System,
  systemFolders,
  systemOverlap,
  systemPath,
  unavailable,
  userHomeOf,
} from './bubblewrap/system.ts'
export { diskAccess } from './disk.ts'
export {
  childEnvironment,
  type Environment,
  isSecretName,
  treeVariable,
  withoutKeys,
} from './environment.ts'
export {
  fileError,
  ifMissing,
  ifPossible,
  noCommands,
  systemCode,
  unlessMissing,
} from './errors.ts'
export { type FileLockOptions, withFileLock } from './file-lock.ts'
export { isEarlier } from './file-time.ts'
export { localFiles, rootOf } from './files.ts'
export * as fs from './fs.ts'
export { Launcher } from './launcher.ts'
export { MarkedStream } from './marked-stream.ts'
export { checkAbsolute, type WorkspaceOptions, workspaceProperties } from './options.ts'
export { isOwnerRunning, leasePrefix, ownerTag } from './owner.ts'
export { liesIn, realPath } from './paths.ts'
export { startPosixTree } from './posix-tree.ts'
export { probe } from './probe.ts'
export { Processes } from './processes.ts'
export { commandFor, findRipgrep, isProgram, programFor } from './programs.ts'
export { programFoldersIn, withoutProjectCode } from './project-code.ts'
export {
  checkRegular,
  fileInfo,
  infoOf,
  listFolder,
  readChunks,
  readIfPresent,
  readWhole,
} from './read.ts'
export { type FileProcess, isStall, processOn, unlessStalled } from './remote/file-process.ts'
export { mountOverlapping, remoteMounts } from './remote/mounts.ts'
export { projectFolders, repositoryRoot, repositoryRootFor, upTo } from './repository.ts'
export { runSyncYielding, smallBytes } from './run-sync.ts'
export { Spare } from './spare.ts'
export { spillFiles } from './spill-files.ts'
export {
  parseStored,
  readStored,
  type SharedFile,
  sharedFile,
  storedText,
  writeStored,
} from './stored.ts'
export { syncFolder, syncNames } from './sync.ts'
export { removeStaleTempFiles, removeTempFilesOnResume } from './temp-files.ts'
export { exitOf, isUnreaped, type Program, type Tree } from './tree.ts'
export { startWindowsTree } from './windows-tree.ts'
export {
  type ReplaceOptions,
  removeEntry,
  replaceFile,
  replaceFileSync,
  writeEntry,
} from './write.ts'
