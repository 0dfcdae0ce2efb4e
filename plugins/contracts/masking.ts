declare module 'taploop' {
  interface Entries {
    /** From here on, requests leave out the bulk of these old calls. The history keeps it. */
    masking: MaskingPass
  }
}

/** What one pass of masking has left out. */
export interface MaskingPass {
  /** The ids of the calls whose results are left out. */
  readonly results: readonly string[]
  /** The ids of the calls whose long input fields are left out. */
  readonly inputs: readonly string[]
  /** How many messages the history had. */
  readonly length: number
  /** The size of the prompt, in tokens. */
  readonly before: number
  /** An estimate, until the server has counted the next request. */
  readonly after: number
}
