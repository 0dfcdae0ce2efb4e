import type { JsonObject } from 'taploop'
import type { Effort, EffortFields, ModelSettings } from 'taploop/kit'
import { atLevels, efforts, fieldsFor } from 'taploop/kit/models'

/** How a family of models is told to think. */
export interface Style {
  /** What to send if no effort is set. */
  readonly unset?: JsonObject
  readonly efforts: EffortFields
}

/** Without a summary, the words between calls are hidden too, and a client shows nothing. */
const summarised = { thinking: { type: 'adaptive', display: 'summarized' } }
const off = { none: { thinking: { type: 'disabled' } } }
const adaptive = (levels: readonly Effort[]): EffortFields =>
  atLevels(levels, effort => ({ ...summarised, output_config: { effort } }))
const allLevels = adaptive(efforts.slice(1))
const budget = (budget_tokens: number) => ({ thinking: { type: 'enabled', budget_tokens } })

const budgeted: Style = {
  efforts: {
    ...off,
    low: budget(2048),
    medium: budget(8192),
    high: budget(16_000),
    max: budget(32_000),
  },
}
const optional: Style = { efforts: { ...off, ...allLevels } }

/** The first row that matches counts. Gateways put words around an id, and dots into its version. */
const families: readonly (readonly [RegExp, Style])[] = [
  [/claude-(3|\w+-4(?![-.][6-9](?!\d)))/, budgeted],
  [/claude-\w+-4[-.]6/, { efforts: { ...off, ...adaptive(['low', 'medium', 'high', 'max']) } }],
  [/claude-(\w+-4|haiku-5[-.]5)/, optional],
  [/claude-(opus|sonnet)-5(?![-.]\d(?!\d))/, { ...optional, unset: summarised }],
  // All later ones, and those to come, always think.
  [/claude-\w+-\d/, { efforts: allLevels, unset: summarised }],
]

/** The styles to try for a model, each once the one before is refused. */
export function stylesFor({ model, quirks }: ModelSettings): readonly Style[] {
  if (quirks?.efforts) return [{ efforts: quirks.efforts }]
  const [, style = optional] = families.find(([id]) => id.test(model)) ?? []
  return [...new Set([style, budgeted])]
}

/** The fields that ask for an effort. A budget leaves half the output for the answer. */
export function thinkingFields(
  style: Style | undefined,
  effort: Effort | undefined,
  limit: number,
): JsonObject {
  if (!style) return {}
  const fields = effort ? fieldsFor(effort, style.efforts) : (style.unset ?? {})
  const wanted = (fields.thinking as JsonObject | undefined)?.budget_tokens
  if (typeof wanted !== 'number') return fields
  const tokens = Math.min(wanted, Math.floor(limit / 2))
  return { ...fields, thinking: tokens < 1024 ? undefined : budget(tokens).thinking }
}
