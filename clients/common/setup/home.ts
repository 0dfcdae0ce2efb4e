import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

/** The variables of the process. */
export type Environment = Readonly<Record<string, string | undefined>>

/** The folder for Taploop's state. */
export function homeFolder(env: Environment): string {
  return resolve(env.TAPLOOP_HOME || join(homedir(), '.taploop'))
}
