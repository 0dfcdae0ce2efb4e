import type { Entries, Entry, Hooks } from 'taploop'

/** A splice that takes the main agent back to how it was after the entry numbered `through`. */
export type Rewind = Entries['splice'] & { readonly reason: 'rewind'; readonly through: number }

/** Whether a splice is a rewind. */
export function isRewind(splice: Entries['splice']): splice is Rewind {
  return splice.reason === 'rewind' && 'through' in splice
}

/**
 * The entries that the conversation now rests on: all but the rewinds and what they took back.
 * Any selection of a log will do, if it is in order and has the rewinds.
 */
export function withoutRewound(entries: readonly Entry[]): Entry[] {
  let through = Number.POSITIVE_INFINITY
  const standing: Entry[] = []
  for (const entry of entries.toReversed()) {
    if (entry.seq > through) continue
    if (entry.type === 'splice' && isRewind(entry)) through = entry.through
    else standing.push(entry)
  }
  return standing.reverse()
}

/** One agent's entries that were neither rewound nor cleared. */
export function standingEntries(log: readonly Entry[], agentId = 'main'): Entry[] {
  return withoutUndone(log.filter(entry => entry.agentId === agentId))
}

/** The same for entries of one conversation, which may span several runs of a sub-agent. */
export function withoutUndone(entries: readonly Entry[]): Entry[] {
  const standing = withoutRewound(entries)
  const cleared = standing.findLastIndex(each => each.type === 'splice' && each.reason === 'clear')
  return standing.slice(cleared + 1)
}

/**
 * Keeps the main agent's entries of these types, for a plugin whose state belongs to the
 * conversation. Returns a function from a `seq` to those that stood just after that entry.
 */
export function followEntries<Type extends Entry['type']>(
  hooks: Hooks,
  ...types: readonly Type[]
): (through: number) => Extract<Entry, { type: Type }>[] {
  const isWanted = (entry: Entry): entry is Extract<Entry, { type: Type }> =>
    types.includes(entry.type as Type)
  const kept: Entry[] = []
  const take = (entry: Entry): void => {
    if (entry.agentId !== 'main' || entry.seq <= (kept.at(-1)?.seq ?? 0)) return
    if (entry.type === 'splice' && isRewind(entry)) kept.push({ ...entry, messages: [] })
    else if (isWanted(entry)) kept.push(entry)
  }
  hooks.open.tap({ name: 'follow', stage: 'prepare' }, log => log.entries.forEach(take))
  hooks.appended.tap('follow', take)
  return through => withoutRewound(kept.filter(({ seq }) => seq <= through)).filter(isWanted)
}
