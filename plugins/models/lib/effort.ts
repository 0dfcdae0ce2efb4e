import type { JsonObject } from 'taploop'
import type { Effort, EffortFields } from 'taploop/kit'

/** Every level, from the lowest. */
export const efforts: readonly Effort[] = ['none', 'low', 'medium', 'high', 'xhigh', 'max']

/** The fields for each of some levels. */
export function atLevels(
  levels: readonly Effort[],
  fields: (level: Effort) => JsonObject,
): EffortFields {
  return Object.fromEntries(levels.map(level => [level, fields(level)]))
}

/** The nearest level in a table; of two, the higher. Only `none` itself turns thinking off. */
export function levelFor(effort: Effort, table: EffortFields): Effort | undefined {
  const distance = (level: Effort): number =>
    Math.abs(efforts.indexOf(level) - efforts.indexOf(effort) - 0.1)
  return efforts
    .filter(level => table[level] && (level !== 'none' || effort === 'none'))
    .sort((a, b) => distance(a) - distance(b))[0]
}

/** The fields of the nearest level. */
export function fieldsFor(effort: Effort, table: EffortFields): JsonObject {
  const level = levelFor(effort, table)
  return (level && table[level]) ?? {}
}

/** The words in which a refusal lists what the server takes instead. */
export function choicesIn(refusal: string): readonly string[] {
  const list = /(?:supported (?:values|types)|valid levels|expected one of|should be)(.*)/is
  return list.exec(refusal)?.[1]?.match(/\w+/g) ?? []
}
