import { split } from '../text.ts'

/** A stretch of a message's text, up to the next. No Markdown reaches from one into another. */
export interface Section {
  readonly start: number
  readonly markdown: boolean
  /** The line, in an earlier message, that opened the code block in which it starts. */
  readonly fence?: string
}

/** A text, and which stretches of it are Markdown. */
export interface Part {
  readonly text: string
  readonly sections: readonly Section[]
}

/** A line that opens or closes a code block, perhaps in a list or a quotation. */
const fenceLine = /^([ \t>]*(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?!.*`)|~{3,})(.*)$/gm

/**
 * Parts of at most `limit` units that add up to the text. A code block starts a new part rather
 * than be cut. One that is too long for that is cut between lines, and goes on as code.
 */
export function splitSections(whole: Part, limit: number): Part[] {
  const parts: Part[] = []
  let { text, sections } = whole
  while (text.length > limit) {
    const { cut, fence } = cutOf({ text, sections }, limit)
    parts.push({ text: text.slice(0, cut), sections: sections.filter(({ start }) => start < cut) })
    const markdown = sections.findLast(({ start }) => start <= cut)?.markdown ?? false
    const later = sections.filter(({ start }) => start > cut)
    sections = [
      { start: 0, markdown, fence },
      ...later.map(each => ({ ...each, start: each.start - cut })),
    ]
    text = text.slice(cut)
  }
  return [...parts, { text, sections }]
}

function cutOf({ text, sections }: Part, limit: number): { cut: number; fence?: string } {
  const [head = ''] = split(text.slice(0, limit + 1), limit)
  const section = sections.findLast(({ start }) => start <= head.length)
  if (!section?.markdown) return { cut: head.length }
  const { start, fence } = section
  const lead = fence ? `${fence}\n` : ''
  const openAt = (end: number): Block | undefined =>
    blocksIn(lead + text.slice(start, end)).find(block => block.end === undefined)
  const paragraph = head.lastIndexOf('\n\n') + 2
  const open = openAt(head.length)
  if (!open) {
    const isNear = paragraph > Math.max(start, limit / 2) && !openAt(paragraph)
    return { cut: isNear ? paragraph : head.length }
  }
  const opening = Math.max(0, start + open.start - lead.length)
  if (text.slice(0, opening).trim()) return { cut: opening }
  // A line goes along, so that the next part is never the closing fence alone.
  const line = head.trimEnd().lastIndexOf('\n') + 1
  return { cut: line > opening + limit / 2 ? line : head.length, fence: open.line }
}

interface Block {
  /** The line that opens it, and what stands before the fence there. */
  readonly line: string
  readonly indent: string
  readonly fence: string
  readonly start: number
  end?: number
}

function blocksIn(text: string): Block[] {
  const blocks: Block[] = []
  for (const { 0: line, 1: indent = '', 2: fence = '', 3: info, index } of text.matchAll(
    fenceLine,
  )) {
    const last = blocks.at(-1)
    if (!last || last.end !== undefined) blocks.push({ line, indent, fence, start: index })
    else if (fence.startsWith(last.fence) && !info?.trim() && !/[^\s>]/.test(indent))
      last.end = index + line.length
  }
  return blocks
}

/** A section's Markdown, as it reads without the earlier message. */
export function standalone(text: string, fence: string | undefined): string {
  const whole = fence ? `${fence}\n${text}` : text
  const [block] = blocksIn(whole)
  // Only a block at the start has lost the list item that it is indented for.
  if (block?.start !== 0 || (!fence && block.indent.trim())) return text
  const { indent, end = whole.length } = block
  const margin = new RegExp(`^[ \\t${indent.includes('>') ? '>' : ''}]{0,${indent.length}}`, 'gm')
  const opener = block.line.slice(indent.length)
  return opener + whole.slice(block.line.length, end).replace(margin, '') + whole.slice(end)
}
