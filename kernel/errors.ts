import type { ErrorInfo } from './types/records.ts'

/** An error with a stable `code`, and a message that says what to do. */
export class TaploopError extends Error {
  override name = 'TaploopError'
  readonly code: string
  /** The plugin that it came from. The kernel fills this in, and `hook`. */
  plugin?: string
  hook?: string

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
  }
}

export function fail(code: string, message: string): never {
  throw new TaploopError(code, message)
}

/** The message of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** Anything that was thrown, as plain JSON. */
export function errorInfo(error: unknown): ErrorInfo {
  if (!(error instanceof TaploopError)) return { code: 'internal', message: messageOf(error) }
  const { code, message, plugin, hook } = error
  return { code, message, ...(plugin && { plugin }), ...(hook && { hook }) }
}

/** An error of the kernel's own, which the wrappers that it passes through are not blamed for. */
export function kernelError(code: string, message: string): TaploopError {
  return Object.assign(new TaploopError(code, message), { plugin: 'kernel' })
}

/** Names the plugin and hook that an error came from. The innermost blame stays. */
export function blame(cause: unknown, plugin: string, hook: string): TaploopError {
  const message = `Plugin "${plugin}" failed in ${hook}: ${messageOf(cause)}`
  const error =
    cause instanceof TaploopError ? cause : new TaploopError('plugin_failed', message, { cause })
  return error.plugin ? error : Object.assign(error, { plugin, hook })
}
