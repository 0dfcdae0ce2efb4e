import { resolve } from 'node:path'
import { copyHome, copyServer, openDatabase } from 'taploop/postgres'
import { homeFolder } from '../../common/setup/home.ts'
import { oneLine } from '../../common/wording/index.ts'
import { escapedJson, say } from '../io/print.ts'
import type { Request } from './arguments.ts'

/** Runs `taploop database copy`, and gives the exit code. */
export async function copy({ home: state, database, flags }: Request): Promise<number> {
  const { tenant, home = homeFolder(process.env) } = flags
  if (database === undefined) throw new Error('Set TAPLOOP_DATABASE_URL, or give --database URL.')
  if (tenant ? flags.state : flags.home)
    throw new Error(
      'Copy a server with --state DIR, or a home folder with --home DIR --tenant NAME.',
    )
  const db = await openDatabase(database)
  const copying = tenant ? copyHome(db, resolve(home), tenant) : copyServer(db, state)
  const copied = await copying.finally(() => db.close())

  const { problems, ...counts } = copied
  const written = Object.entries(counts).map(([what, count]) => `${what} ${count}`)
  console.log(flags.output === 'json' ? escapedJson(copied) : `Written: ${written.join(', ')}.`)
  for (const problem of problems) say(`Not copied. ${oneLine(problem)}`)
  return problems.length > 0 ? 1 : 0
}
