import { type Entry, type PluginSet, TaploopError } from 'taploop'
import { loadFailure } from './code.ts'
import { labelOf } from './folders.ts'
import type { PluginRecord } from './record.ts'
import type { Source } from './source.ts'

type Choice = (source: Source) => PluginRecord['active']

const proven: Choice = source => source.proven ?? source.plugins
/** A bundle's new version is judged against the old one, so that one has to join first. */
const newest: Choice = source => (source.isBundle ? proven(source) : source.plugins)

/** Adds these in one change, and in their proven versions if the newest fail. */
export async function joinTogether(
  records: readonly PluginRecord[],
  plugins: PluginSet,
  entries: readonly Entry[],
): Promise<void> {
  async function join(choose: Choice): Promise<void> {
    const versions = records.map(({ source }) => choose(source))
    const add = versions.flatMap(version => version ?? [])
    if (add.length > 0)
      await plugins.change({ add, entries }).catch((error: TaploopError) => {
        const index = versions.findIndex(each => each?.some(({ name }) => name === error.plugin))
        const source = records[index]?.source
        throw source ? failureOf(source, error) : error
      })
    for (const [index, record] of records.entries()) {
      record.active = record.offered = versions[index]
      if (record.active) await record.source.joined(record.active)
    }
  }

  await join(newest).catch(error => {
    if (records.every(({ source }) => newest(source) === proven(source))) throw error
    return join(proven)
  })
}

/** No session opens, so the repair has to be one that is made outside a session. */
function failureOf({ found, stamps }: Source, cause: TaploopError): TaploopError {
  const failure = loadFailure(found.path, cause, stamps)
  if (cause.code !== 'missing_service') return failure
  const flag = found.origin === 'project' ? ' --project' : ''
  const without =
    found.origin === 'configured'
      ? 'take it out of the option "plugins" of "loader"'
      : `run "taploop disable ${labelOf(found.path)}${flag}", or move it away if it is not a package`
  const repair = `If a package that provides it has gone missing, run "taploop install". To go without this plugin, ${without}.`
  return new TaploopError(failure.code, `${failure.message} ${repair}`, { cause })
}
