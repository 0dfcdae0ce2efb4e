import { Component } from 'preact'
import { useState } from 'preact/hooks'
import type { Item, StreamedItem, UserItem } from '../conversation/index.ts'
import { counted, escapeControls } from '../wording/index.ts'
import { Icon } from './parts/icon.tsx'
import { Images } from './parts/images.tsx'
import { Markdown } from './parts/markdown.tsx'
import { compact } from './text.ts'
import { Tool } from './tool.tsx'

/** What the person sent. Its context, and the rest of a long message, are folded. */
export function UserMessage({
  item,
  pending,
}: {
  readonly item: UserItem
  readonly pending?: string
}) {
  const { text, typed, images = [], isResponse } = item
  const [isWhole, setWhole] = useState(false)
  const start = text
    .slice(0, Math.min(700, typed ?? 700))
    .split('\n', 8)
    .join('\n')
  return (
    <div class={`tl-said${pending === undefined ? '' : ' tl-pending'}`}>
      <span class="tl-hidden">{isResponse ? 'Your answer: ' : 'You: '}</span>
      {images.length > 0 && <Images images={images} />}
      <div dir="auto">{escapeControls(isWhole ? text : start)}</div>
      {start !== text && (
        <button
          type="button"
          class="tl-quiet"
          aria-expanded={isWhole}
          onClick={() => setWhole(!isWhole)}
        >
          {isWhole ? 'Show less' : start.length === typed ? 'Show context' : 'Show all'}
        </button>
      )}
      {pending && <small>{pending}</small>}
    </div>
  )
}

function Streamed({ item }: { readonly item: StreamedItem }) {
  return (
    <>
      {item.skipped > 0 && <p class="tl-rule">{counted(item.skipped, 'character')} left out</p>}
      <Markdown text={item.text} isStreaming={item.status === 'streaming'} />
    </>
  )
}

function Folded({ item, title }: { readonly item: StreamedItem; readonly title: string }) {
  const [isOpen, setOpen] = useState(false)
  return (
    <div class="tl-thought">
      <button type="button" class="tl-fold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon name={item.status === 'streaming' ? 'spin' : 'half'} />
        <span>{title}</span>
        <Icon name="right" />
      </button>
      {isOpen && <Streamed item={item} />}
    </div>
  )
}

function contentOf(item: Item) {
  switch (item.type) {
    case 'user':
      return <UserMessage item={item} />
    case 'thinking':
      return <Folded item={item} title={item.status === 'streaming' ? 'Thinking…' : 'Thought'} />
    case 'text':
      if (item.status === 'withdrawn') return <Folded item={item} title="Withdrawn reply" />
      return (
        <div class="tl-reply">
          <span class="tl-hidden">Taploop: </span>
          <Streamed item={item} />
        </div>
      )
    case 'tool':
      return <Tool item={item} />
    case 'answer':
      return <pre class="tl-answer">{escapeControls(item.text)}</pre>
    case 'notice':
      return (
        <div class={`tl-notice tl-${item.level}`}>
          <Icon name={item.level === 'info' ? 'info' : 'warning'} label={item.level} />
          <span>{escapeControls(item.text)}</span>
        </div>
      )
    case 'compaction':
      return (
        <p class="tl-rule">
          Compacted from {compact(item.before)} to {compact(item.after)} tokens
        </p>
      )
  }
}

/** An item, which is drawn again only when it changes. */
export class ItemView extends Component<{ readonly item: Item }> {
  override shouldComponentUpdate(next: { readonly item: Item }): boolean {
    return next.item !== this.props.item
  }

  render() {
    return contentOf(this.props.item)
  }
}
