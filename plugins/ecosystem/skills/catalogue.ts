import { head } from 'taploop/kit'
import type { Named } from 'taploop/kit/ecosystem'

const lead = 'Skills. When one fits the task, load it with the Skill tool before you start.'
/** The lengths of a description that are tried in turn. */
const lengths = [1536, 800, 400, 250, 160, 100, 60, 0]

/**
 * The list for the system prompt. Descriptions shrink until it fits, and then the last skills go.
 * `shortfall` says what was lost.
 */
export function catalogueOf(
  skills: readonly Named[],
  maxChars: number,
): { text: string; shortfall?: string } {
  if (skills.length === 0) return { text: '' }
  const linesAt = (length: number): string[] =>
    skills.map(
      ({ name, description }) => `- ${name}${length ? ': ' : ''}${head(description, length)}`,
    )
  const length = lengths.find(each => linesAt(each).join('\n').length <= maxChars) ?? 0
  let room = maxChars + 1
  const lines = linesAt(length).filter(line => {
    room -= line.length + 1
    return room >= 0
  })
  const text = [lead, ...lines.sort()].join('\n')
  if (length === lengths[0]) return { text }
  const shortfall = `The model is told of ${lines.length} of ${skills.length} skills, with at most ${length} characters of each description. Remove some, or raise maxListChars of "skills".`
  return { text, shortfall }
}
