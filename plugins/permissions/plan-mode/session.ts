import { defineSessionValue, type ModeControl, type ModelsService } from 'taploop/kit'

/** What plan mode works with in one session. */
export interface PlanSession {
  readonly interactive: boolean
  readonly modes: ModeControl
  readonly models: ModelsService | undefined
}

export const planSession = defineSessionValue<PlanSession>()
