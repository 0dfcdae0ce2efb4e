import {
  type ConversationHandle,
  type ConversationOptions,
  type Mounted,
  mountConversation,
  mountMarketplace,
  mountTasks,
  mountTodos,
} from '../../common/view/index.ts'
import type { EmptyState, FromView, Panel, Selection, Shown, ToView } from '../core/protocol.ts'
import { Link, Remote } from './remote.ts'

/** What VS Code keeps of this view through a reload. */
interface State {
  readonly version: 1
  /** By session. */
  readonly replies: Record<string, ConversationOptions['replies']>
}

declare function acquireVsCodeApi(): {
  postMessage(message: FromView): void
  getState(): State | undefined
  setState(state: State): void
}

const host = acquireVsCodeApi()
const link = new Link(message => host.postMessage(message))
const root = document.getElementById('root') as HTMLElement
const panel = document.body.dataset.panel as Panel
const panels = { todos: mountTodos, tasks: mountTasks, marketplace: mountMarketplace }
/** The images of each session's draft. */
const images = new Map<string, ConversationOptions['images']>()

let session: Remote | undefined
let mounted: Mounted | undefined
let chat: ConversationHandle | undefined
let hasSelection = false

function clear(): void {
  mounted?.dispose()
  root.replaceChildren()
  session = mounted = chat = undefined
  hasSelection = false
}

function show(shown: Shown): void {
  // The same session on new settings. The person may be typing, so the chat stays.
  if (chat && session?.id === shown.sessionId) {
    chat.reload()
    return
  }
  clear()
  session = new Remote(link, shown)
  if (panel === 'chat') mounted = chat = mountChat(session, shown.draft)
  else mounted = panels[panel](root, session)
  if (document.hasFocus()) chat?.focus()
}

function mountChat(remote: Remote, draft: string | undefined): ConversationHandle {
  return mountConversation(root, remote, {
    draft,
    onDraft: text => remote.ask('draft', { text }),
    images: images.get(remote.id),
    onImages: all => images.set(remote.id, all),
    replies: host.getState()?.replies[remote.id],
    onReplies(own) {
      const { [remote.id]: _, ...replies } = host.getState()?.replies ?? {}
      if (Object.keys(own).length > 0) replies[remote.id] = own
      host.setState({ version: 1, replies })
    },
    onChips: ids => hasSelection && !ids.includes('selection') && remote.ask('dropSelection', {}),
    copy: text => remote.ask('copy', { text }),
    openLink: url => remote.ask('openLink', { url }),
    openFile: path => remote.ask('openFile', { path }),
    openTasks: () => remote.ask('openPanel', { panel: 'tasks' }),
    openTodos: () => remote.ask('openPanel', { panel: 'todos' }),
    showDiff: edit => remote.ask('showDiff', edit),
  })
}

function explain({ text, remedy }: EmptyState): void {
  clear()
  const note = Object.assign(document.createElement('div'), { className: 'absence' })
  note.append(Object.assign(document.createElement('p'), { textContent: text }))
  const onclick = (): void => host.postMessage({ type: 'setUp' })
  if (remedy)
    note.append(Object.assign(document.createElement('button'), { textContent: remedy, onclick }))
  root.append(note)
}

function select(selection: Selection | undefined): void {
  hasSelection = Boolean(chat && selection)
  if (selection) chat?.addContext({ ...selection, id: 'selection' })
  else chat?.removeContext('selection')
}

addEventListener('message', ({ data, origin }: MessageEvent<ToView>) => {
  if (origin !== window.origin) return
  if (data.type === 'session') show(data)
  else if (data.type === 'absent') explain(data)
  else if (data.type === 'event') session?.take(data.event)
  else if (data.type === 'reply') link.settle(data)
  else if (data.type === 'selection') select(data.selection)
  else if (data.type === 'focus') chat?.focus()
})
host.postMessage({ type: 'ready' })
