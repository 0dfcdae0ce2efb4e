/** Reading a file, or listing or searching a folder. The path is absolute. */
export interface ReadOperation {
  readonly kind: 'read'
  readonly path: string
}

/** Creating or changing a file. The path is absolute. */
export interface EditOperation {
  readonly kind: 'edit'
  readonly path: string
  /** The change as a unified diff, for the person who is asked. */
  readonly diff?: string
}

/** Running a line of bash. The gate adds the reads and edits that it finds in the line. */
export interface ShellOperation {
  readonly kind: 'shell'
  readonly command: string
  /** The absolute path of the folder that the line starts in. */
  readonly cwd: string
  /** It will run in a sandbox. A layer sees this only in the mode `sandboxed`, where it passes. */
  readonly confined?: boolean
}

/** Loading a skill. */
export interface SkillOperation {
  readonly kind: 'skill'
  readonly name: string
}

/** Calling a tool of an MCP server. */
export interface McpOperation {
  readonly kind: 'mcp'
  readonly server: string
  readonly tool: string
}

/** Fetching a URL, or searching the web. */
export interface WebOperation {
  readonly kind: 'web'
  /** For a search: the address of the model that makes it, or else `search:PROVIDER`. */
  readonly url: string
  /** What is searched for. The rules for `WebSearch` then apply, and not those for `WebFetch`. */
  readonly query?: string
}

/** Something that a call would do, which a permission layer judges by its `kind`. */
export type Operation =
  ReadOperation | EditOperation | ShellOperation | SkillOperation | McpOperation | WebOperation
