import type { ErrorInfo } from 'taploop'

/** A `TaploopError` in all but class, since the client carries no code of the kernel's. */
export class ClientError extends Error {
  override name = 'TaploopError'
  readonly code: string
  /** The plugin that it came from, if the server says. */
  plugin?: string
  hook?: string

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
  }
}

/** The error that a server has described. */
export function errorFrom({ code, message, plugin, hook }: ErrorInfo): ClientError {
  return Object.assign(new ClientError(code, message), plugin && { plugin }, hook && { hook })
}

/** Whether the server means "try again". A plugin's error with such a code is its last word. */
export function isTransient({ code, plugin }: ClientError): boolean {
  return !plugin && ['rate_limited', 'draining', 'unavailable'].includes(code)
}
