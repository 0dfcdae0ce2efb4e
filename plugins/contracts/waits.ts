declare module 'taploop' {
  interface Events {
    /** The turn waits for a person, who is told what for by an event of the plugin that asks. */
    'wait.started': { readonly id: string }
    /** That wait is over. */
    'wait.ended': { readonly id: string }
  }
}

/** A request that waits, as clients see it. */
export type Waiting<Request> = Request & { readonly id: string; readonly agentId: string }
