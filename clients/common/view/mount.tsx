import { type ComponentChild, createRef, render } from 'preact'
import { ConversationView } from './conversation.tsx'
import { MarketplacePanel } from './panels/marketplace.tsx'
import { TaskPanel } from './panels/tasks.tsx'
import { TodoBoard } from './panels/todos.tsx'
import { StoreContext } from './parts/context.tsx'
import { ignoreRepeats } from './repeats.ts'
import { Store } from './store.ts'
import type {
  ConversationHandle,
  ConversationOptions,
  MarketplaceSession,
  Mounted,
  PanelSession,
  ViewSession,
} from './types.ts'

/** Shows a session in an element, which it fills: give the element a height. */
export function mountConversation(
  root: HTMLElement,
  session: ViewSession,
  options: ConversationOptions = {},
): ConversationHandle {
  const input = createRef<HTMLTextAreaElement>()
  let isDue = false
  let isDisposed = false

  function draw(): void {
    isDue = false
    if (isDisposed) return
    render(
      <StoreContext.Provider value={store}>
        <ConversationView input={input} />
      </StoreContext.Provider>,
      root,
    )
  }
  /** However fast events come, it draws once a frame. */
  function changed(): void {
    if (!isDue) requestAnimationFrame(draw)
    isDue = true
  }
  const store = new Store(session, options, changed)
  ignoreRepeats(root)
  draw()

  return {
    focus: () => input.current?.focus(),
    addContext(context) {
      store.draft.add(context)
      changed()
    },
    removeContext(id) {
      store.draft.remove(id)
      changed()
    },
    setConnection: connection => store.setConnection(connection),
    reload() {
      store.refresh()
      store.reload()
    },
    dispose() {
      if (isDisposed) return
      isDisposed = true
      store.dispose()
      render(null, root)
    },
  }
}

function mountPanel(root: HTMLElement, panel: ComponentChild): Mounted {
  ignoreRepeats(root)
  render(<div class="tl tl-panel">{panel}</div>, root)
  return { dispose: () => render(null, root) }
}

/** Shows the main agent's todo list. */
export function mountTodos(root: HTMLElement, session: PanelSession): Mounted {
  return mountPanel(root, <TodoBoard session={session} />)
}

/** Shows the background tasks, each with its output and a way to stop it. */
export function mountTasks(root: HTMLElement, session: PanelSession): Mounted {
  return mountPanel(root, <TaskPanel session={session} />)
}

/** Finds, installs and manages packages, by the actions of the plugin `marketplace`. */
export function mountMarketplace(root: HTMLElement, session: MarketplaceSession): Mounted {
  return mountPanel(root, <MarketplacePanel session={session} />)
}
