/** Fills in `${NAME}` and `${NAME:-default}`. One that is unset and has no default stays. */
export function expandVariables(
  text: string,
  lookUp: (name: string) => string | undefined,
  onUnset?: (written: string) => void,
): string {
  return text.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (whole, name, fallback) => {
    const found = lookUp(name)
    if (fallback !== undefined) return found || fallback
    if (found === undefined) onUnset?.(whole)
    return found ?? whole
  })
}
