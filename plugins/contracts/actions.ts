declare module 'taploop' {
  /** By name, what each action takes and gives: `{ args; result }`. A plugin merges its own in. */
  interface Actions {}
}

/** The arguments of an action that takes none. */
export type NoArguments = Record<never, never>
