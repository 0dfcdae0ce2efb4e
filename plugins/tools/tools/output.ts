import type { Output } from 'taploop'
import { clip } from 'taploop/kit'

/** Cuts an output's text to `limit` characters, shared among its parts by their length. */
export function limitOutput(output: Output, limit: number): Output {
  let total = 0
  for (const part of output.content) total += part.type === 'text' ? part.text.length : 0
  if (total <= limit) return output
  const content = output.content.map(part =>
    part.type === 'text'
      ? { ...part, text: clip(part.text, Math.floor((limit * part.text.length) / total)) }
      : part,
  )
  return { ...output, content }
}
