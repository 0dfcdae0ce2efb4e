/** What a shell said as it ended. One that was replaced by `exec` or killed says less. */
export interface Report {
  readonly exitCode?: number
  readonly cwd?: string
  /** Exported variables. Values are raw bytes, one character each, as they need not be text. */
  readonly variables?: ReadonlyMap<string, string>
  /** It may have started something with `&`. */
  readonly hadJob: boolean
}

const maxBytes = 4 * 1024 * 1024

/** Collects the fields that the scripts of `script.ts` send, in bounded memory. */
export class ReportReader {
  #start = ''
  #end = ''

  add(bytes: Buffer): void {
    const text = bytes.toString('latin1')
    if (this.#start.length < maxBytes) this.#start += text
    this.#end = (this.#end + text).slice(-8)
  }

  get report(): Report {
    const last = this.#end.split('\0').at(-1)
    const exitCode = last && /^X\d+$/.test(last) ? Number(last.slice(1)) : undefined
    // Before the first field there may be warnings that bash printed as it started.
    const fields = this.#start.split('\0').slice(1)
    const folder = fields.find(field => field.startsWith('F') && field.endsWith('\n'))
    const cwd = folder && Buffer.from(folder.slice(1, -1), 'latin1').toString()
    const variables = new Map(fields.filter(field => field.startsWith('V')).map(variableOf))
    // Every shell exports something, so an empty list means that it could not make one.
    const whole = fields.includes('E') && variables.size > 0
    const hadJob = !fields.includes('J')
    return { exitCode, cwd, variables: whole ? variables : undefined, hadJob }
  }
}

function variableOf(field: string): [string, string] {
  const equals = field.indexOf('=')
  return [field.slice(1, equals), field.slice(equals + 1)]
}
