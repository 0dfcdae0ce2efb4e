import { createHash } from 'node:crypto'
import { readFileSync, readlinkSync } from 'node:fs'
import { hostname } from 'node:os'
import { ifPossible } from './errors.ts'

let ownTag: string | undefined

/** This process as `MACHINE_PID_START`, for the name of a file that a crash would leave behind. */
export function ownerTag(): string {
  ownTag ??= [machineId(), process.pid, startTimeOf(process.pid) ?? ''].join('_')
  return ownTag
}

/** Whether the process of an `ownerTag` still runs. `undefined` if it is not of this machine. */
export function isOwnerRunning(tag: string): boolean | undefined {
  const [machine, pid, start] = tag.split('_')
  if (machine !== machineId()) return undefined
  try {
    process.kill(Number(pid), 0)
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') return false
  }
  return (startTimeOf(Number(pid)) ?? start) === start
}

/** On Linux this tells a process from a later one with the same id, and from its own zombie. */
function startTimeOf(pid: number): string | undefined {
  const status = ifPossible(() => readFileSync(`/proc/${pid}/stat`, 'utf8'))
  const fields = status?.slice(status.lastIndexOf(')') + 2).split(' ')
  return fields?.[0] === 'Z' ? 'ended' : fields?.[19]
}

/** Process ids mean the same only under one host name and, on Linux, in one namespace. */
function machineId(): string {
  const namespace = ifPossible(() => readlinkSync('/proc/self/ns/pid')) ?? ''
  return createHash('sha256').update(`${hostname()} ${namespace}`).digest('hex').slice(0, 12)
}

/** Starts the name of the folder by which a session's sandbox holds a placeholder in a project. */
export const leasePrefix = '.taploop-sandbox-'
