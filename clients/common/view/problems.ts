/** The `code` of an error, which may have crossed a network as plain data. */
export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code)
}

/** Whether an action's plugin is absent, or the action is not for this person. */
export function isUnavailable(error: unknown): boolean {
  return ['unknown_action', 'access_denied'].includes(codeOf(error))
}

/** An error in words. */
export function problemOf(error: unknown): string {
  return String((error as { message?: unknown } | undefined)?.message ?? error)
}
