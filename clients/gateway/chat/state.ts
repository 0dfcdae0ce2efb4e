import { randomBytes } from 'node:crypto'
import type { TextPart } from 'taploop'
import type { QuestionAnswer, UiRequest } from 'taploop/plugins'
import type { Section } from '../markdown/sections.ts'
import type { Address, IncomingFile, Outgoing } from '../types.ts'

/** That of the file in which a `ChatState` is stored. */
export const chatFormat = 'taploop-gateway-chat'

/** A message from the person, until its turn has ended. */
export interface Input {
  readonly id: string
  text: string
  readonly forwarded?: boolean
  files?: readonly IncomingFile[]
  /** Set while further parts of this album may join it. */
  album?: string
  /** Where the files are in the tenant's root, once all have been saved. */
  paths?: readonly string[]
  /** The token of the ask that it answers in words. */
  answers?: string
  /** Part of its `requestId`. It rises only when the last try is known to have run nothing. */
  attempt: number
  /**
   * `handed`: it may have gone to the server. `received`: the session's log has it. `returned`: it
   * will not run, and goes back to the person once all before it have ended.
   */
  stage: 'new' | 'handed' | 'received' | 'returned'
  /** The reason for which it was returned. */
  why?: string
  /** A `/stop` came after it. */
  stopped?: boolean
}

/** A message to the person, while it is unsent or may still change. */
export interface Post {
  readonly key: string
  /** Replaced, never changed in place. */
  message: Outgoing
  /** Which stretches of its text are Markdown. Default: none. */
  sections?: readonly Section[]
  /** The platform does not have `message` yet. */
  unsent: boolean
  replyTo?: string
  /** The platform's id. */
  id?: string
  /** A `send` may have reached the platform. */
  tried?: boolean
  /** How often the platform has refused it for good. */
  refusals?: number
  /** The gateway's own words, which more of the kind may join. */
  readonly notice?: boolean
}

/** An approval, a plugin's request (`question`) or a plan that waits for the person. */
export interface Ask {
  readonly type: 'approval' | 'question' | 'plan'
  readonly id: string
  readonly agentId: string
  /** Names it in its buttons. */
  readonly token: string
  /** The keys of the posts that show it. The last has the buttons. */
  posts: string[]
  /** An approval's revision, or the index of the field that is shown. */
  step: number
  /** It cannot be shown whole, so it cannot be accepted. */
  hidden?: boolean
  /** A `question` that 0.1.0 stored has none, and only waits to be closed with its turn. */
  readonly request?: UiRequest
  readonly answers: QuestionAnswer[]
  /** The indexes of the options that are ticked. */
  ticked: number[]
}

/**
 * One person's side of one chat. It is stored whole, so `cursor` always counts exactly the events
 * that the other fields reflect, and replaying those after it neither loses nor repeats anything.
 */
export interface ChatState {
  readonly channel: string
  readonly user: string
  readonly name: string
  readonly address: Address
  /** The ids of the latest messages and presses. */
  seen: string[]
  inbox: Input[]
  posts: Post[]
  asks: Ask[]
  /** The token of the ask that the next message answers. */
  listening?: string
  /** In a group or a thread, the person's message that is being answered. */
  replyTo?: string
  sessionId: string
  opened: boolean
  cursor: number
  /** The ids of input in the session's queue. */
  queued: string[]
  /** The id of the input that was delivered last. */
  delivered?: string
  /** The session's status line, and the key of the post that shows it or an earlier one. */
  status?: { text: string; post?: string }
  /** The main agent's turn. `reply` and `todos` are keys of posts. */
  turn: {
    spoke?: boolean
    /** The model has answered, so the turn is no command's. */
    stepped?: boolean
    reply?: string
    /** How many characters of the model's current step have been taken. */
    streamed?: number
    todos?: string
    /** The error that it ended with, which the person has been told. */
    error?: string
  }
}

/** What the session is sent. Files are mentions, in a part that no text of the sender's can affect. */
export function messageFor({ text, forwarded, paths }: Input): { content: TextPart[] } {
  const own = { type: 'text', text, ...(forwarded && { literal: true }) } as const
  const mentions = { type: 'text', text: paths?.map(path => `@"${path}"`).join(' ') ?? '' } as const
  return { content: [own, mentions].filter(part => part.text.trim()) }
}

/** A short name that nobody can guess. */
export function randomName(): string {
  return randomBytes(8).toString('hex')
}

/** The fields of a session that is yet to be opened. */
export function newSession(
  channel: string,
): Pick<ChatState, 'sessionId' | 'opened' | 'cursor' | 'queued' | 'turn'> {
  return { sessionId: `${channel}-${randomName()}`, opened: false, cursor: 0, queued: [], turn: {} }
}

/** A chat in which nothing has been said. */
export function newState(
  who: Pick<ChatState, 'channel' | 'user' | 'name'>,
  address: Address,
): ChatState {
  return { ...who, address, seen: [], inbox: [], posts: [], asks: [], ...newSession(who.channel) }
}
