import type { Outgoing, Span } from '../types.ts'

/** A card may have 30 KB as it is sent, and 200 elements, of which a `div` counts as two. */
const limits = { bytes: 29_000, elements: 80 }
const marks: Partial<Record<Span['type'], string>> = { bold: '**', italic: '_', strike: '~~' }
/** Nothing can be escaped in code. So that which would act outside code is never put in Markdown. */
const active = /<\s*\/?(at|a|person|link|img|raw|font|br|hr|local_datetime|\w+_tag)\b|!\[|\]\(|```/i

const plain = (content: string) => ({ tag: 'plain_text', content })
/** In `plain_text`, nothing is markup, a mention or a link. */
const div = (text: string) => ({ tag: 'div', text: plain(text) })
const entity = (character: string): string => `&#${character.codePointAt(0)};`

/** A message as a card, in JSON 2.0. */
export function cardOf(message: Outgoing): string {
  const { title, text, spans, note, buttons = [] } = message
  const body = spans ? elementsOf(spans) : [div(text)]
  const card = JSON.stringify({
    schema: '2.0',
    // A card can be changed later only if it is shared. A forwarded one would carry its buttons along.
    config: { update_multi: true, enable_forward: buttons.length === 0 },
    ...(title && { header: { title: plain(title) } }),
    body: {
      elements: [
        ...body,
        ...(note ? [{ tag: 'hr' }, div(note)] : []),
        ...buttons.map(({ label, data }) => ({
          tag: 'button',
          text: plain(label),
          behaviors: [{ type: 'callback', value: { data } }],
        })),
      ],
    },
  })
  const fits =
    body.length <= limits.elements && Buffer.byteLength(JSON.stringify(card)) <= limits.bytes
  return fits || !spans ? card : cardOf({ ...message, spans: undefined })
}

/** Each code block is an element, and so is the prose between two. */
function elementsOf(spans: readonly Span[]): object[] {
  const groups: Span[][] = [[]]
  for (const span of spans)
    if (span.type === 'block') groups.push([span], [])
    else groups.at(-1)?.push(span)
  return groups.flatMap(group => {
    const [first] = group
    if (first?.type === 'block' && active.test(first.text)) return div(first.text)
    const content =
      first?.type === 'block'
        ? `\`\`\`${first.language ?? ''}\n${first.text}\n\`\`\``
        : group
            .map(written)
            .join('')
            .replace(/^(<br>)+|(<br>)+$/g, '')
    return content ? { tag: 'markdown', content } : []
  })
}

/** All on one line, where every sign is an entity. So the only markup is what is added here. */
function written({ type, text }: Span, index: number, group: readonly Span[]): string {
  if (type === 'code' && !active.test(text) && !/[`\n]/.test(text)) return `\`${text}\``
  const mark = marks[type] ?? ''
  // A mark counts wherever it stands, if there is a sign on both its sides.
  const isBesideMark = (at: number, { length }: string): boolean =>
    (at === 0 && !!marks[group[index - 1]?.type ?? 'text']) ||
    (at + length === text.length && !!marks[group[index + 1]?.type ?? 'text'])
  const escaped = text.replace(/./gsu, (character: string, at: number) => {
    if (character === '\n') return '<br>'
    if (character === ' ' && /[ \n]/.test(text[at - 1] ?? '')) return '&nbsp;'
    const isAtEdge = at === 0 || at + character.length === text.length
    const isSign = /[!-/:-@[-`{-~]|[^\S ]/.test(character)
    return isSign || isBesideMark(at, character) || (isAtEdge && /\s/.test(character))
      ? entity(character)
      : character
  })
  return type === 'link' ? `[${escaped}](${text})` : mark + escaped + mark
}
