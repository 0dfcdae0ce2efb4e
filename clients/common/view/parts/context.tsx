import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import type { Store } from '../store.ts'

/** The store of the conversation that a component is in. */
export const StoreContext = createContext(undefined as unknown as Store)

export function useStore(): Store {
  return useContext(StoreContext)
}
