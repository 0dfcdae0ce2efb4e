import type { Entry, PluginSet, Service, TaploopError } from 'taploop'
import { loadFailure } from './code.ts'
import type { Slot } from './slot.ts'
import type { Source } from './source.ts'

type Choice = (source: Source) => Slot['active']

const proven: Choice = source => source.proven ?? source.plugins
/** A bundle's new version is judged against the old one, so that one has to join first. */
const newest: Choice = source => (source.isBundle ? proven(source) : source.plugins)

/** Leaves out each that needs a service which neither the session nor one of the rest provides. */
export function withNeedsMet(
  slots: readonly Slot[],
  has: (service: Service) => boolean,
): readonly Slot[] {
  const pluginsOf = ({ source }: Slot) => proven(source) ?? []
  const provided = slots.flatMap(pluginsOf).flatMap(({ provides }) => provides ?? [])
  const isThere = (service: Service): boolean =>
    has(service) || provided.some(each => each?.name === service.name)
  // What is no key of a service is refused as such, when its plugin joins.
  const met = slots.filter(slot =>
    pluginsOf(slot)
      .flatMap(({ needs }) => needs ?? [])
      .every(service => typeof service?.name !== 'string' || isThere(service)),
  )
  return met.length < slots.length ? withNeedsMet(met, has) : slots
}

/** Adds these in one change, and in their proven versions if the newest fail. */
export async function joinTogether(
  slots: readonly Slot[],
  plugins: PluginSet,
  entries: readonly Entry[],
): Promise<void> {
  async function join(choose: Choice): Promise<void> {
    const versions = slots.map(({ source }) => choose(source))
    const add = versions.flatMap(version => version ?? [])
    if (add.length > 0)
      await plugins.change({ add, entries }).catch((error: TaploopError) => {
        const index = versions.findIndex(each => each?.some(({ name }) => name === error.plugin))
        const source = slots[index]?.source
        throw source ? loadFailure(source.found.path, error, source.stamps) : error
      })
    for (const [index, slot] of slots.entries()) {
      slot.active = slot.offered = versions[index]
      if (slot.active) await slot.source.joined(slot.active)
    }
  }

  await join(newest).catch(error => {
    if (slots.every(({ source }) => newest(source) === proven(source))) throw error
    return join(proven)
  })
}
