import type { Passage } from 'taploop/kit'

/** What was said is asked about most. A call often only names what its result tells. */
const byKind = { user: 1, reply: 0.3, note: 0, result: 0, call: -0.6 }
/** As in "what did the user want", but not "user table". */
const asksForUser =
  /\bthe user\b|\buser('s)? (sa[iy]|ask|told|want|prefer|request)|\b(was I|I was) (asked|told)\b/i
const askedForBonus = 3
/** A longer message or result is not asked about more often, so its passages share one chance. */
const shortItemChars = 1000

/** The log-odds that a query is after a passage, whatever the passage's words. */
export function priorFor(query: string): (kind: Passage['kind'], itemChars: number) => number {
  const bonus = asksForUser.test(query) ? askedForBonus : 0
  return (kind, itemChars) =>
    byKind[kind] + (kind === 'user' ? bonus : 0) - Math.log(Math.max(1, itemChars / shortItemChars))
}
