import MarkdownIt, { type Token } from 'markdown-it'
import { type ComponentChild, type ComponentChildren, h } from 'preact'
import { useRef, useState } from 'preact/hooks'
import { escapeControls } from '../../wording/index.ts'
import { webAddress } from '../text.ts'
import { useStore } from './context.tsx'

const maxNesting = 40
// Tokens become elements here, one by one. No text is ever parsed as HTML.
const parser = new MarkdownIt({ html: false, linkify: true, breaks: true, maxNesting })
// Or `main.py` would be a link to Paraguay.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false })

/** It has no `href`, so that no kind of click makes the browser go there by itself. */
function Link({ href, children }: { href: string; children: ComponentChildren }) {
  const store = useStore()
  const url = webAddress(href)
  if (!url || !store.host.openLink) return <span title={url}>{children}</span>
  const open = (event: Event) => {
    event.stopPropagation()
    void store.attempt(() => store.host.openLink?.(url))
  }
  return (
    // biome-ignore lint/a11y/useSemanticElements: An anchor is no link without an address.
    <span
      class="tl-link"
      role="link"
      tabIndex={0}
      title={url}
      onClick={open}
      onKeyDown={event => event.key === 'Enter' && open(event)}
    >
      {children}
    </span>
  )
}

function Code({ text, language }: { readonly text: string; readonly language: string }) {
  const store = useStore()
  const [copied, setCopied] = useState<string>()
  // What is copied is what is shown: a hidden control character could act in a terminal.
  const shown = escapeControls(text.replace(/\n$/, ''))
  const copy = () =>
    store.attempt(async () => {
      await (store.host.copy ? store.host.copy(shown) : navigator.clipboard.writeText(shown))
      setCopied(shown)
    })
  return (
    <div class="tl-code">
      <div class="tl-code-head">
        <span>{escapeControls(language)}</span>
        <button type="button" class="tl-quiet" onClick={copy} onBlur={() => setCopied(undefined)}>
          {copied === shown ? 'Copied' : 'Copy'}
        </button>
      </div>
      <pre>
        <code>{shown}</code>
      </pre>
    </div>
  )
}

const attribute = (token: Token, name: string): string => String(token.attrGet(name) ?? '')

function leafOf(token: Token): ComponentChild {
  switch (token.type) {
    case 'inline':
      return nodesOf(token.children ?? [])
    case 'fence':
    case 'code_block':
      return <Code text={token.content} language={token.info.trim().split(/\s/)[0] ?? ''} />
    case 'code_inline':
      return <code>{escapeControls(token.content)}</code>
    case 'softbreak':
    case 'hardbreak':
      return <br />
    case 'hr':
      return <hr />
    case 'image':
      return <Link href={attribute(token, 'src')}>[image: {escapeControls(token.content)}]</Link>
    default:
      return escapeControls(token.content)
  }
}

function branchOf(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return children
  if (token.tag === 'a') return <Link href={attribute(token, 'href')}>{children}</Link>
  if (token.tag === 'ol') return <ol start={Number(token.attrGet('start') ?? 1)}>{children}</ol>
  if (token.tag === 'table')
    return (
      <div class="tl-table">
        <table>{children}</table>
      </div>
    )
  const side = /^text-align:(\w+)$/.exec(attribute(token, 'style'))?.[1]
  return h(token.tag, side ? { class: `tl-align-${side}` } : {}, children)
}

/** The parser limits the depth of blocks, but not of emphasis. */
function nodesOf(tokens: readonly Token[]): ComponentChild[] {
  const top: ComponentChild[] = []
  const open: { token: Token; children: ComponentChild[] }[] = []
  const put = (node: ComponentChild) => (open.at(-1)?.children ?? top).push(node)
  let depth = 0
  for (const token of tokens) {
    if (token.nesting === 0) put(leafOf(token))
    else if (token.nesting === 1) {
      if (++depth <= maxNesting) open.push({ token, children: [] })
    } else if (depth-- <= maxNesting) {
      const closed = open.pop()
      if (closed) put(branchOf(closed.token, closed.children))
    }
  }
  return top
}

/** The start of a text that more words cannot change, and its blocks. */
interface Settled {
  readonly text: string
  readonly blocks: readonly ComponentChild[]
}

const unsettled: Settled = { text: '', blocks: [] }

/** While it streams, only the last two blocks are parsed and drawn again. */
export function Markdown(props: { readonly text: string; readonly isStreaming?: boolean }) {
  const text = props.text.replace(/\r\n?/g, '\n')
  const kept = useRef(unsettled)
  const start = props.isStreaming && text.startsWith(kept.current.text) ? kept.current : unsettled
  const rest = text.slice(start.text.length)
  const tokens = parser.parse(rest, {})
  // The parser drops what lies deeper.
  if (tokens.some(({ level }) => level >= maxNesting - 1))
    return <pre class="tl-answer">{escapeControls(text)}</pre>
  const blocks = [...start.blocks, ...nodesOf(tokens)]
  const line = tokens.filter(token => token.level === 0 && token.nesting >= 0).at(-2)?.map?.[0]
  if (props.isStreaming && line)
    kept.current = {
      text: `${start.text}${rest.split('\n', line).join('\n')}\n`,
      blocks: blocks.slice(0, -2),
    }
  return <div class="tl-markdown">{blocks}</div>
}
