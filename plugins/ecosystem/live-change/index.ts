import { configurable } from '../../shared/configurable.ts'
import { changesOf, SharedSetups, trackPlugin } from '../../shared/live-change/index.ts'

/** Lets plugins join and leave a session that is open, through `plugins.change`. */
export const liveChange = configurable<Record<never, never>, SharedSetups>({
  name: 'live-change',
  create: () => ({
    wrap: trackPlugin,
    setup: () => new SharedSetups(),
    apply(context, setups) {
      changesOf(context).setups = setups
    },
  }),
})
