import { useEffect, useRef, useState } from 'preact/hooks'
import type { CommandInfo, PathCompletions } from 'taploop/plugins'
import { useStore } from './parts/context.tsx'

/** The input's text, and the place of the cursor in it. */
export interface Typing {
  readonly text: string
  readonly cursor: number
}

interface Entry {
  readonly name: string
  readonly hint?: string
  readonly description?: string
  /** The input once it is chosen. */
  readonly completed: Typing
  /** It is there in full already. */
  readonly isTyped: boolean
}

interface Suggestions {
  readonly label: string
  readonly entries: readonly Entry[]
  readonly note?: string
}

/** While the input is the start of a command. */
export function useCommands({ text }: Typing): Suggestions | undefined {
  const store = useStore()
  const [commands, setCommands] = useState<readonly CommandInfo[]>([])
  const typed = /^\/([^\s/]*)$/.exec(text)?.[1]?.toLowerCase()
  const isCommand = typed !== undefined
  // Plugins come and go, so each new command asks afresh.
  useEffect(() => {
    if (isCommand) void store.list('command.list').then(setCommands)
  }, [isCommand])
  if (!isCommand) return undefined
  const rank = ({ name }: CommandInfo) =>
    name === typed ? -0.5 : name.toLowerCase().indexOf(typed)
  const entries = commands
    .filter(each => rank(each) > -1)
    .sort((a, b) => rank(a) - rank(b))
    .map(({ name, argumentHint: hint, description }) => ({
      name: `/${name}`,
      hint,
      description,
      completed: { text: `/${name} `, cursor: name.length + 2 },
      isTyped: name === typed,
    }))
  return { label: 'Commands', entries }
}

/** What ends a mention that has no quotes. */
const ending = '\\s"，。、：；！？（）'
const mention = new RegExp(`(?<=^|[${ending}([,])@(?:"([^"\\n]*)|([^${ending}]*))$`)
const needsQuotes = new RegExp(`[${ending}]|,@`)
/** A path outside the workspace, or one that lines or punctuation follow. */
const isPastCompleting = /^(\/|~|\.\.\/)|(:|#L)[\dL-]*$|[,;!?)\]]$/

/** While the cursor is at the end of an `@path`. */
export function usePaths({ text, cursor }: Typing): Suggestions | undefined {
  const { session } = useStore()
  const [whole, quoted, bare] = mention.exec(text.slice(Math.max(0, cursor - 1000), cursor)) ?? []
  const typed = quoted ?? (bare && isPastCompleting.test(bare) ? undefined : bare)
  const [answer, setAnswer] = useState<{ typed: string } & Partial<PathCompletions>>()
  // One question at a time. Its answer starts the next, if more has been typed.
  const isAsking = useRef(false)
  useEffect(() => {
    if (typed === undefined) return setAnswer(undefined)
    if (isAsking.current || answer?.typed === typed) return
    isAsking.current = true
    void session
      .call('path.complete', { text: typed, limit: 30 })
      .catch(() => undefined)
      .then(found => {
        isAsking.current = false
        setAnswer({ typed, ...found })
      })
  }, [typed, answer])
  if (whole === undefined || typed === undefined || !answer?.paths) return undefined

  const isFresh = answer.typed === typed
  const before = text.slice(0, cursor - whole.length)
  const after = text
    .slice(cursor)
    .replace(quoted === undefined ? /^[\p{L}\p{N}_./-]*/u : /^[^"@\n]*"/, '')
  const entries = answer.paths
    .filter(path => isFresh || path.toLowerCase().includes(typed.toLowerCase()))
    .map(path => {
      const quote = needsQuotes.test(path) ? '"' : ''
      // In a folder, the list goes on with what it holds.
      const isFolder = path.endsWith('/')
      const front = `${before}@${quote}${path}${isFolder ? '' : `${quote} `}`
      const rest = isFolder ? quote + after : after.replace(/^ /, '')
      return {
        name: path,
        completed: { text: front + rest, cursor: front.length },
        isTyped: path === typed,
      }
    })
  const none = isFresh && entries.length === 0 && !typed.endsWith('.')
  const note = answer.incomplete
    ? 'The project is too large to search in full.'
    : none
      ? `No file or folder in the project matches “${typed}”.`
      : undefined
  return { label: 'Paths', entries, note }
}
