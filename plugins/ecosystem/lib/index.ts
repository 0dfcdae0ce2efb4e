// `taploop/kit/ecosystem`: what the plugins for skills, commands, hooks and loading share. Unstable: it may change in any release.
export { claudeCodeServers, type EnabledPlugin, enabledPluginsIn } from './claude-code.ts'
export { projectFolderOf } from './extension-folders.ts'
export { hooksIn, type WrittenHook } from './hook-settings.ts'
export { changesOf, SharedSetups, trackPlugin } from './live-change/index.ts'
export { recallConsent } from './markdown/consent.ts'
export {
  descriptionIn,
  effortIn,
  fieldIn,
  flagIn,
  ignoredIn,
  listIn,
  proseIn,
  textIn,
} from './markdown/fields.ts'
export { type Collection, MarkdownFiles, markdownCollection } from './markdown/files.ts'
export { broken, keyOf, parseMarkdown } from './markdown/front-matter.ts'
export { askInstead, type FileHooks, fileHooksIn, hooksOf, runHooks } from './markdown/guards.ts'
export { type Invoke, invoking } from './markdown/invoke.ts'
export { type Paths, pathsIn } from './markdown/paths.ts'
export { type MarkdownOptions, markdownProperties } from './markdown/places.ts'
export { disallowedIn, type PromptFile, promptFile, withVariables } from './markdown/prompt-file.ts'
export { Restrictions } from './markdown/restrictions.ts'
export type { FoundFile, Kind, Named } from './markdown/scan.ts'
export type { Install, InstallProblem } from './markdown/settle.ts'
export { slashCommandsOf } from './markdown/slash.ts'
export { hostSource } from './markdown/sources.ts'
export { builtInTools, mayComeLater, toolItem } from './markdown/tool-names.ts'
export { walk } from './markdown/walk.ts'
export { isCommentKey, mcpEntriesIn } from './mcp-file.ts'
export {
  anchorsOf,
  isOwnFile,
  maxBytes,
  projectSettingsFiles,
  readSettingsFile,
} from './project-files.ts'
export { Stamps } from './stamps.ts'
export { expandVariables } from './variables.ts'
