import type { Found } from './search.ts'

const maxExcerpts = 5
const maxChars = 1940
/** What the tags and the line that says where it is from add to an item, without its source. */
const markupChars = 65

/**
 * The runs of passages that hold the most of the best matches, the best first. A question and its
 * answer, or a reply and the edit that follows it, thus come together and take one place.
 */
export function excerptsOf(matches: readonly Found[], all: readonly Found[]): Found[][] {
  /** By position, of the matches that no excerpt has yet. */
  const weights = new Map(matches.map(({ position }, rank) => [position, 1 / (rank + 1)]))
  const taken = new Set<Found>()
  const fits = (run: readonly Found[]): boolean =>
    charsOf(run) <= maxChars && !run.some(found => taken.has(found))
  const excerpts: Found[][] = []
  while (excerpts.length < maxExcerpts && weights.size > 0) {
    let best = { run: [] as Found[], weight: 0 }
    for (const { place } of matches.filter(({ position }) => weights.has(position)))
      for (let end = place + 1; end <= all.length; end++) {
        const run = all.slice(place, end)
        if (!fits(run)) break
        let weight = 0
        for (const position of new Set(run.map(found => found.position)))
          weight += weights.get(position) ?? 0
        if (weight > best.weight) best = { run, weight }
      }
    const excerpt = padded(best.run, all, fits)
    for (const found of excerpt) {
      taken.add(found)
      weights.delete(found.position)
    }
    excerpts.push(joined(excerpt))
  }
  return excerpts
}

/** A passage may start or end within a thought, so its item gives one more on each side. */
function padded(run: Found[], all: readonly Found[], fits: (run: Found[]) => boolean): Found[] {
  const [first, last] = [run[0] as Found, run.at(-1) as Found]
  const [before, after] = [all[first.place - 1], all[last.place + 1]]
  const longer = after?.item === last.item && fits([...run, after]) ? [...run, after] : run
  return before?.item === first.item && fits([before, ...longer]) ? [before, ...longer] : longer
}

/** With the passages of each item as one. */
function joined(run: readonly Found[]): Found[] {
  const firsts = run.filter(({ item }, at) => item !== run[at - 1]?.item)
  return firsts.map(first => ({
    ...first,
    end: (run.findLast(({ item }) => item === first.item) as Found).end,
  }))
}

function charsOf(run: readonly Found[]): number {
  return joined(run).reduce(
    (sum, { shown, start, end }) => sum + markupChars + shown.source.length + end - start,
    0,
  )
}
