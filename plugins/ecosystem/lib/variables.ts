/** Fills in `${NAME}` and `${NAME:-default}`. One that is unset and has no default stays. */
export function expandVariables(
  text: string,
  lookUp: (name: string) => string | undefined,
  onUnset?: (written: string) => void,
): string {
  return text.replace(
    /\$\{(user_config\.[\w-]+|\w+)(?::-([^}]*))?(\}?)/g,
    (whole, name, fallback, closed) => {
      // To fail on an open one would mean reading to the end again from each.
      if (!closed) return whole
      const found = lookUp(name)
      if (fallback !== undefined) return found || fallback
      if (found === undefined) onUnset?.(whole)
      return found ?? whole
    },
  )
}
