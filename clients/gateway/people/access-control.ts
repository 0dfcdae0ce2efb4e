import { randomInt } from 'node:crypto'
import { oneLine } from '../../common/wording/index.ts'
import type { ChannelRunner } from '../channel-runner.ts'
import type { Address, Incoming } from '../types.ts'
import type { UserStore } from './user-store.ts'

const maxWaiting = 200
const repliesPerMinute = 60
const remindMs = 600_000
/** No two of these look alike. */
const alphabet = 'ABCDEFGHJKMNPQRSTUVWXYZ23456789'

/** Tells who gets in, and gives strangers a pairing code. */
export class AccessControl {
  readonly #userStore: UserStore
  readonly #pairingMs: number
  /** When each stranger was last answered. */
  readonly #answered = new Map<string, number>()

  constructor(userStore: UserStore, pairingMs: number) {
    this.#userStore = userStore
    this.#pairingMs = pairingMs
  }

  admits({ name, entry }: ChannelRunner, user: string): boolean {
    const person = this.#userStore.find(`${name}:${user}`)
    return !person?.revoked && (person?.by === 'paired' || !!entry.allow?.includes(user))
  }

  /** Past a limit, a stranger costs no write and no call. */
  async offerPairing(runner: ChannelRunner, message: Incoming): Promise<void> {
    const user = `${runner.name}:${message.user}`
    if (message.group || runner.entry.pairing === false || !this.#hasRoomFor(user)) return
    const address: Address = { chat: message.chat, thread: message.thread, group: false }
    const waiting = this.#userStore.now.pairings.filter(({ expires }) => expires > Date.now())
    let pairing = waiting.find(each => each.user === user)
    if (pairing ? pairing.refused : waiting.length >= maxWaiting) return
    this.#answered.set(user, Date.now())
    pairing ??= await this.#userStore.change(({ pairings }) => {
      const code = Array.from({ length: 8 }, () => alphabet[randomInt(alphabet.length)]).join('')
      const name = oneLine(message.name ?? '', 64)
      const expires = Date.now() + this.#pairingMs
      const added = { code, user, channel: runner.name, name, expires, address }
      pairings.push(added)
      runner.log('info', 'pairing.requested', { user })
      return added
    })
    const minutes = Math.ceil((pairing.expires - Date.now()) / 60_000)
    const note = `Give this code to the operator within ${minutes} min. Nothing that you write is read until then. Your id is ${message.user}.`
    void runner.sendOnce(address, { title: 'Pairing code', text: pairing.code, code: true, note })
  }

  #hasRoomFor(user: string): boolean {
    const now = Date.now()
    let lately = 0
    for (const [each, time] of this.#answered) {
      if (now - time >= Math.min(remindMs, this.#pairingMs)) this.#answered.delete(each)
      else if (now - time < 60_000) lately++
    }
    return !this.#answered.has(user) && lately < repliesPerMinute
  }
}
