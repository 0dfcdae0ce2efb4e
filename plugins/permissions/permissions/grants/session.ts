import { type Agent, messageOf, TaploopError } from 'taploop'
import { defineState, type Grant, type GrantStore } from 'taploop/kit'

const keyOf = ({ scope, kind, subject }: Grant): string => `${scope} ${kind} ${subject}`

/** Each grant once. */
export function distinct(grants: readonly Grant[]): Grant[] {
  return [...new Map(grants.map(grant => [keyOf(grant), grant])).values()]
}

/** Of a project's grants as JSON. They are read for each call that could ask. */
const maxCharacters = 1_000_000

function withRoom(grants: readonly Grant[]): readonly Grant[] {
  if (JSON.stringify(grants).length <= maxCharacters) return grants
  throw new Error(
    "This project's grants would exceed 1,000,000 characters. Take some back with grant.revoke.",
  )
}

/** The grants that last for one session. */
export const sessionGrants = defineState<readonly Grant[]>({
  scope: 'session',
  initial: [],
  reduce: {
    'grant.added': (grants, { grant }) => distinct([...grants, grant]),
    'grant.revoked': (grants, { grant }) => grants.filter(each => keyOf(each) !== keyOf(grant)),
  },
})

/** The grants in force in one session: its own, which are in its log, and its project's. */
export class Grants {
  readonly #agent: Agent
  readonly #store: GrantStore
  readonly #project: string
  #lastWarning = ''

  constructor(agent: Agent, store: GrantStore, project: string) {
    this.#agent = agent
    this.#store = store
    this.#project = project
  }

  /** Never rejects: a project's grants that cannot be read are reported, and count as none. */
  async list(): Promise<Grant[]> {
    const stored = await this.#store.read(this.#project).catch(error => {
      this.#warn('grants_unreadable', messageOf(error))
      return []
    })
    return [...sessionGrants.of(this.#agent), ...stored]
  }

  /** Never rejects: the approved call goes ahead, and a failure to store is reported. */
  async add(grants: readonly Grant[]): Promise<void> {
    const lasting = grants.filter(grant => grant.scope === 'project')
    try {
      // The log offers a failed entry again, so the grant stands either way.
      for (const grant of grants.filter(({ scope }) => scope === 'session'))
        await this.#agent.append({ type: 'grant.added', grant }).catch(() => {})
      if (lasting.length > 0)
        await this.#store.update(this.#project, stored =>
          withRoom(distinct([...stored, ...lasting])),
        )
    } catch (error) {
      this.#warn('grant_not_saved', `The approval holds only this once. ${messageOf(error)}`)
    }
  }

  async revoke(grant: Grant): Promise<void> {
    const key = keyOf(grant)
    const unknown = new TaploopError('unknown_grant', 'There is no such grant. See grant.list.')
    if (grant.scope === 'session') {
      if (!sessionGrants.of(this.#agent).some(own => keyOf(own) === key)) throw unknown
      await this.#agent.append({ type: 'grant.revoked', grant })
      return
    }
    await this.#store.update(this.#project, stored => {
      const kept = stored.filter(other => keyOf(other) !== key)
      if (kept.length === stored.length) throw unknown
      return kept
    })
  }

  #warn(code: string, message: string): void {
    if (message === this.#lastWarning) return
    this.#lastWarning = message
    this.#agent.emit({ type: 'diagnostic', level: 'warning', code, message })
  }
}
