import { sep } from 'node:path'
import { defineService, type Hooks } from 'taploop'
import type { Found } from './folders.ts'

/** Runs `add`, and throws if that skips an entry which the bundle's last version did not. */
export type FaultCheck = (bundle: Found, root: string, add: () => void) => void

/** How a bundle, which sessions share, reaches the check of the one that it joins. */
export const Faults = defineService<FaultCheck>('bundle-faults')

const codes = ['hook_skipped', 'invalid_mcp_server']

/** Only the registries know what is valid, and they tell it by diagnostics. */
export function watchFaults(hooks: Hooks): FaultCheck {
  let joined: WeakSet<Found> | undefined
  let known: Map<string, number> | undefined
  let heard: string[] | undefined
  hooks.event.tap({ name: 'faults', types: ['diagnostic'] }, event => {
    if (!codes.includes(event.code)) return
    known ??= new Map()
    // Servers that are added while a session opens are checked only later.
    if (heard) heard.push(event.message)
    else if (!known.has(event.message)) known.set(event.message, 1)
  })
  return (bundle, root, add) => {
    joined ??= new WeakSet()
    known ??= new Map()
    const faults: string[] = []
    heard = faults
    try {
      add()
    } finally {
      heard = undefined
    }
    const count = (fault: string): number => faults.filter(each => each === fault).length
    const fresh = faults.find(fault => count(fault) > (known?.get(fault) ?? 0))
    if (fresh && joined.has(bundle)) throw new Error(fresh)
    joined.add(bundle)
    for (const fault of known.keys()) if (fault.includes(root + sep)) known.delete(fault)
    for (const fault of faults) known.set(fault, count(fault))
  }
}
