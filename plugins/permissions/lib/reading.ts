import type { Examined, Operation, Tool } from 'taploop/kit'

/** Whether an operation of this tool surely changes nothing. A line must be examined to be sure. */
export function onlyReads(operation: Operation | Examined, tool: Tool | undefined): boolean {
  if (operation.kind === 'mcp') return tool?.readOnly === true
  if (operation.kind !== 'shell') return operation.kind !== 'edit'
  if (!('parts' in operation)) return false
  return operation.warnings.length === 0 && operation.parts.every(part => part.readsOnly)
}
