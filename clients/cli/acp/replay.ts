import { randomUUID } from 'node:crypto'
import type { ContentBlock, SessionUpdate } from '@agentclientprotocol/sdk'
import type { Content, Entry } from 'taploop'
import { transcriptOf } from 'taploop/plugins'
import { noticeOf } from '../../common/conversation/notices.ts'
import { responseOf } from '../../common/conversation/transcript.ts'
import { clip, escapeControls } from '../../common/wording/index.ts'
import { Calls } from './calls.ts'
import { aside } from './editor.ts'
import { fenced, literal } from './markdown.ts'
import { transcriptIn } from './transcript.ts'

/** The transcript of a log, drawn by what draws live events. */
export function replay(entries: readonly Entry[], cwd: string): SessionUpdate[] {
  const updates: SessionUpdate[] = []
  const show = (update: SessionUpdate): void => void updates.push(update)
  // Not as the protocol's notices, which are no part of a conversation.
  const tell = (_level: string, words: string) => show(aside(literal(escapeControls(clip(words)))))
  const [calls, transcribe] = [new Calls({ show, cwd }), transcriptIn({ show, tell })]

  function showSaid(content: readonly Content[]): void {
    const messageId = randomUUID()
    for (const part of content)
      show({ sessionUpdate: 'user_message_chunk', messageId, content: blockOf(part) })
  }

  for (const event of transcriptOf(entries)) {
    const [response, notice] = [responseOf(event), noticeOf(event)]
    if (event.type === 'input.delivered') event.contents?.forEach(showSaid)
    else if (response) showSaid([{ type: 'text', text: response }])
    // Live, the editor knows of its own cancel.
    else if (event.type === 'turn.ended' && notice && !event.error) tell(...notice)
    else transcribe(event)
    if (event.type !== 'tool.started') calls.take(event)
  }
  return updates
}

function blockOf(part: Content): ContentBlock {
  if (part.type === 'image') return { type: 'image', mimeType: part.mediaType, data: part.data }
  const isContext = part.literal && part.text.startsWith('<context ')
  return { type: 'text', text: isContext ? `\n${fenced(part.text)}\n` : part.text }
}
