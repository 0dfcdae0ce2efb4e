import { inputTokens, type Limits, type ModelUsage, type UsageReport } from 'taploop/kit'
import { grouped, kindNames, kinds } from './limits.ts'

/** The report as `/usage` shows it. */
export function describe({ total, models, limits, context }: UsageReport): string {
  const { tokens, window } = context
  const room = window ? ` of ${grouped(window)} (${Math.round((100 * tokens) / window)}%)` : ''
  const priced = models.some(({ cost }) => cost !== undefined)
  const partly = priced && models.some(({ unpriced }) => unpriced)
  const session = listed({ ...total, cost: priced ? total.cost : undefined })
  return [
    `Session: ${session}${partly ? ' (some requests had no price)' : ''}`,
    ...models.map(lineOf),
    `Context: ${kinds.tokens.words(tokens)}${room}`,
    ...Object.entries(limits)
      .filter(([, set]) => listed(set))
      .map(([scope, set]) => `Limits of a ${scope}: ${listed(set)}`),
  ].join('\n')
}

function listed(amounts: Limits): string {
  return kindNames
    .flatMap(kind => (amounts[kind] === undefined ? [] : kinds[kind].words(amounts[kind])))
    .join(', ')
}

function lineOf(used: ModelUsage): string {
  const parts = [
    kinds.steps.words(used.steps),
    `${grouped(inputTokens(used))} in (${grouped(used.cacheReadTokens)} cached)`,
    `${grouped(used.outputTokens)} out`,
    used.cost === undefined ? 'price unknown' : kinds.cost.words(used.cost),
  ]
  return `  ${used.model}: ${parts.join(', ')}${used.estimated ? ' (with estimates)' : ''}`
}
