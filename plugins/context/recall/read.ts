import {
  type ActiveAgent,
  type Content,
  messageOf,
  type Output,
  TaploopError,
  textOf,
} from 'taploop'
import { fitImage, head, longFieldsOf, redact, tail } from 'taploop/kit'
import { shownOf } from './passages.ts'
import type { Item, PastCall } from './past.ts'
import { introOf } from './wording.ts'

const pageChars = 30_000
/** How much is shown of what comes before a passage, and from its start on. */
const [charsBefore, charsFrom] = [2000, 4000]

/** A page of a call's result, exactly as it was. Masking names this id for a long input too. */
export function resultPage(call: PastCall, result: Item, offset = 0, agent: ActiveAgent): Output {
  const hasInput = longFieldsOf(call).length > 0
  const input = hasInput ? `${shownOf({ ...result, kind: 'call' }, agent).text}\n\nResult:\n` : ''
  const text = input + textOf({ content: redact(agent, result.content) })
  return page(result, text, { start: offset, length: pageChars, intro: '' })
}

/** What surrounds a passage, or from `offset` on a page of the item that it is part of. */
export function passagePage(
  item: Item,
  at: number,
  offset: number | undefined,
  agent: ActiveAgent,
): Output {
  const { text, source } = shownOf(item, agent)
  const start = offset ?? Math.max(0, Math.min(at, text.length) - charsBefore)
  const length = offset === undefined ? charsBefore + charsFrom : pageChars
  return page(item, text, { start, length, intro: `[${introOf(item.kind, source)}]\n` })
}

/** An image that comes back must have room like a new one, or every later request would fail. */
export async function withAdmittedImages(output: Output, agent: ActiveAgent): Promise<Output> {
  const content: Content[] = []
  for (const part of output.content) {
    if (part.type !== 'image') {
      content.push(part)
      continue
    }
    const { image, note } = await fitImage(Buffer.from(part.data, 'base64'), agent).catch(error => {
      agent.signal.throwIfAborted()
      return { image: undefined, note: `[An image was left out. ${messageOf(error)}]` }
    })
    if (image) content.push(image)
    if (note) content.push({ type: 'text', text: note })
  }
  return { ...output, content }
}

interface Range {
  readonly start: number
  readonly length: number
  readonly intro: string
}

function page({ content }: Item, text: string, { start, length, intro }: Range): Output {
  if (start > 0 && start >= text.length)
    throw new TaploopError(
      'invalid_input',
      `The offset ${start} is past its ${text.length} characters.`,
    )
  const rest = tail(text, text.length - start)
  const shown = head(rest, length)
  const end = text.length - rest.length + shown.length
  const goOn = end < text.length ? ` Go on with offset ${end}.` : ''
  const place = shown === text ? '' : `\n[Characters ${start} to ${end} of ${text.length}.${goOn}]`
  const images = start === 0 ? content.filter(({ type }) => type === 'image') : []
  const said = { type: 'text', text: intro + shown + place } as const
  return { status: 'ok', content: said.text || images.length === 0 ? [said, ...images] : images }
}
