import { Marked, type MarkedToken, type Token, type Tokens } from 'marked'
import { withCpuLimit } from 'taploop/kit'
import type { Span } from '../types.ts'
import { type Part, standalone } from './sections.ts'

type Style = 'text' | 'bold' | 'italic' | 'strike'

/** Some texts take the parser minutes. Those are shown as they are written. */
const parseMs = 100
/** With no token for HTML or for a link's definition, they are text like any other. */
const parser = new Marked({
  tokenizer: { html: () => undefined, tag: () => undefined, def: () => undefined },
})
/** It has no user name, no letter that passes for another, and nothing that markup would read. */
const plainAddress = /^https?:\/\/[a-z\d-]+(\.[a-z\d-]+)+(:\d{1,4})?([/?#][\w.~%/?#&=+:,-]*)?$/i
const styles = { strong: 'bold', em: 'italic', del: 'strike' } as const

const plain = (text: string): Span => ({ type: 'text', text })

/** The text as it is to be shown, if any of it is Markdown. Neighbours differ in type. */
export function spansOf({ text, sections }: Part): Span[] | undefined {
  if (!sections.some(({ markdown }) => markdown)) return undefined
  const render = (): Span[] =>
    sections.flatMap(({ start, markdown, fence }, index) => {
      const own = text.slice(start, sections[index + 1]?.start)
      if (!markdown) return plain(own)
      const spans = blocks(parser.lexer(standalone(own, fence)), '')
      return own.endsWith('\n') ? [...spans, plain('\n')] : spans
    })
  try {
    const spans = merged([
      plain(text.slice(0, sections[0]?.start)),
      ...withCpuLimit(parseMs, render, () => [plain(text.slice(sections[0]?.start))]),
    ])
    return spans.some(span => span.text.trim()) ? spans : undefined
  } catch {
    // It is nested too deeply.
    return undefined
  }
}

function merged(spans: readonly Span[]): Span[] {
  const all: Span[] = []
  for (const span of spans.filter(({ text }) => text)) {
    const last = all.at(-1)
    if (last?.type !== span.type) all.push(span)
    // Two addresses in a row would read as a third.
    else if (span.type === 'link') all.push(plain(' '), span)
    else all[all.length - 1] = { ...last, text: last.text + span.text }
  }
  return all
}

/** `margin` goes before every line but the first, which follows what the caller has put there. */
function blocks(tokens: readonly Token[], margin: string, gap = '\n\n'): Span[] {
  return (tokens as MarkedToken[])
    .filter(({ type }) => type !== 'space')
    .flatMap((token, index) => {
      const isBlock = token.type === 'code' || token.type === 'table'
      const spans = block(token, margin)
      if (index > 0) return [plain(gap + (isBlock ? '' : margin)), ...spans]
      return isBlock && margin ? [plain('\n'), ...spans] : spans
    })
}

function block(token: MarkedToken, margin: string): Span[] {
  const indented = (spans: readonly Span[]): Span[] =>
    spans.flatMap(span =>
      span.text
        .split('\n')
        .flatMap((text, index) => [plain(index > 0 ? `\n${margin}` : ''), { ...span, text }]),
    )
  switch (token.type) {
    case 'code': {
      const { text, lang = '' } = token
      if (/^[\w+#-]{1,20}$/.test(lang)) return [{ type: 'block', text, language: lang }]
      return [plain(lang && `${lang}\n`), { type: 'block', text }]
    }
    case 'table':
      return [{ type: 'block', text: aligned(token) }]
    case 'heading':
      return indented(inline(token.tokens, 'bold'))
    case 'hr':
      return [plain('———')]
    case 'blockquote':
      return [plain('▎'), ...blocks(token.tokens, `${margin}▎`)]
    case 'list':
      return token.items.flatMap(({ raw, task, checked, tokens }, index) => {
        const number = token.ordered ? `${Number.parseInt(raw, 10)}. ` : ''
        const mark = number + (task ? (checked ? '☑ ' : '☐ ') : '') || '• '
        const lead = plain((index > 0 ? `\n${margin}` : '') + mark)
        return [lead, ...blocks(tokens, `${margin}    `, '\n')]
      })
    case 'paragraph':
    case 'text':
      return indented(inline(token.tokens ?? [token], 'text'))
    default:
      return [plain(token.raw)]
  }
}

function inline(tokens: readonly Token[], style: Style): Span[] {
  return (tokens as MarkedToken[]).flatMap((token): Span | Span[] => {
    switch (token.type) {
      case 'strong':
      case 'em':
      case 'del':
        // One tilde means "about", or a home folder.
        if (/^~[^~]/.test(token.raw)) return { type: style, text: token.raw }
        return inline(token.tokens, style === 'strike' ? style : styles[token.type])
      case 'codespan':
        return { type: 'code', text: token.text }
      case 'br':
        return plain('\n')
      case 'escape':
        return { type: style, text: token.text }
      case 'link':
      case 'image':
        return linked(token, style)
      default:
        return { type: style, text: token.raw }
    }
  })
}

/** The address is always in sight, and only the address itself can be followed. */
function linked(token: Tokens.Link | Tokens.Image, style: Style): Span[] {
  const { raw, text, href, title } = token
  const address = (url: string): Span => ({
    type: plainAddress.test(url) ? 'link' : 'code',
    text: url,
  })
  if (!/^!?\[/.test(raw) || (text === href && !title)) return [address(text)]
  const label = token.type === 'link' ? inline(token.tokens, style) : [plain(`Image: ${text}`)]
  const words = label.map((span): Span => (span.type === 'link' ? { ...span, type: 'code' } : span))
  return [...words, plain(' ('), address(href), plain(title ? ` "${title}")` : ')')]
}

/** No platform shows a whole table, so it is laid out as code. */
function aligned({ raw, header, rows }: Tokens.Table): string {
  // The parser drops the cells that a row has too many.
  const cellsIn = (line: string): number =>
    line.replace(/^\s*\||\|\s*$/g, '').split(/(?<!\\)\|/).length
  if (raw.split('\n').some(line => cellsIn(line) > header.length)) return raw.trimEnd()
  const wordsOf = ({ tokens }: Tokens.TableCell): string =>
    inline(tokens, 'text')
      .map(({ type, text }) => (type === 'strike' ? `~~${text}~~` : text))
      .join('')
  const [names = [], ...body] = [header, ...rows].map(row => row.map(wordsOf))
  const widths = names.map((name, at) =>
    Math.min(40, Math.max(name.length, ...body.map(row => row[at]?.length ?? 0))),
  )
  return [names, widths.map(width => '─'.repeat(width)), ...body]
    .map(row => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join('  '))
    .map(line => line.trimEnd())
    .join('\n')
}
