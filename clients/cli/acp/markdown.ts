import type { ToolCallContent } from '@agentclientprotocol/sdk'
import { escapeInvisible } from '../../common/wording/index.ts'

/** Text that an editor shows as it is, whatever Markdown it holds. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const fence = '`'.repeat(longest + 1)
  return `${fence}\n${text.replace(/\n$/, '')}\n${fence}`
}

/** Markdown, as part of a tool call. */
export function paragraph(text: string): ToolCallContent {
  return { type: 'content', content: { type: 'text', text } }
}

/** Something that a person decides on: whole, and with its hidden characters spelled out. */
export function quoted(heading: string, text?: string): ToolCallContent {
  const words = escapeInvisible(heading, 'line').replace(/[\\`*_[\]<>&#~]/g, '\\$&')
  if (text === undefined) return paragraph(words)
  return paragraph(`${words}\n\n${fenced(escapeInvisible(text, 'quote'))}`)
}
