import type { IncomingHttpHeaders } from 'node:http'
import type { Awaitable, JsonObject } from 'taploop'
import type { LogRecord, Server, Tenant } from 'taploop/server'

/** A chat, or a thread in one, by the platform's ids. */
export interface Address {
  readonly chat: string
  readonly thread?: string
  /** Whether anybody but one person and the bot can read it. */
  readonly group: boolean
}

/** A picture or a file in a message. It is stored, so it holds no secret. */
export interface IncomingFile {
  /** Whatever the channel's `download` needs to find it. */
  readonly id: string
  readonly name: string
  /** In bytes, if the platform tells. */
  readonly size?: number
}

/** A message to the bot. Of a group, a channel hands over only those that address it. */
export interface Incoming extends Address {
  /** The platform's id of the message: the same if it is delivered again, and unique in its chat. */
  readonly id: string
  /** The platform's id of the sender, which the sender cannot choose. */
  readonly user: string
  readonly name?: string
  /** Without the mention of the bot. With neither this nor `files`, it is of a kind that is not read. */
  readonly text?: string
  readonly files?: readonly IncomingFile[]
  /** The same for messages whose files were sent together. They become one. */
  readonly album?: string
  /** The sender did not write it, so its text is no command and mentions no path. */
  readonly forwarded?: boolean
  /** The id of the message that it replies to, as `send` gave it. */
  readonly repliesTo?: string
}

/** The press of a button. */
export interface Press {
  /** The same if it is delivered again. */
  readonly id: string
  readonly chat: string
  readonly user: string
  readonly data: string
}

/** A button under a message. */
export interface Button {
  readonly label: string
  /** At most 32 ASCII characters. A press gives it back. */
  readonly data: string
}

/** A stretch of text with one look. A `block` is code on lines of its own. */
export interface Span {
  readonly type: 'text' | 'bold' | 'italic' | 'strike' | 'code' | 'block' | 'link'
  /** Plain text. That of a `link` is its own address, on `http` or `https`. */
  readonly text: string
  /** Of a `block`: up to 20 letters, digits, `_`, `+`, `#` and `-`. */
  readonly language?: string
}

/** A message from the bot. Every string is plain text: none may become markup, a mention or a link. */
export interface Outgoing {
  /** At most 100 characters. */
  readonly title?: string
  /** At most the channel's `maxChars`. */
  readonly text: string
  /** `text` with its Markdown rendered, to show in its place if the channel can. It may be longer. */
  readonly spans?: readonly Span[]
  /** `text` is code, whose spacing matters. */
  readonly code?: boolean
  /** Goes under the text. At most 900 characters. */
  readonly note?: string
  /** At most 12. */
  readonly buttons?: readonly Button[]
}

/** The pace at which the gateway may call `send` and `edit`. */
export interface ChannelLimits {
  /** Of a message's `text`, in UTF-16 units. At least 500. */
  readonly maxChars: number
  /** The pause between two calls for one private chat, and for one group. */
  readonly chatMs: number
  readonly groupMs: number
  /** Calls in any second, for all chats. */
  readonly perSecond: number
}

/** What a channel may add to an error. Without either, the call is tried again after a pause. */
export interface ChannelFailure {
  /** The wait that the platform asks for. */
  readonly retryMs?: number
  /** Trying again cannot help. */
  readonly permanent?: boolean
}

/** What a channel reports to. */
export interface ChannelHost {
  /** Aborted when the gateway closes. */
  readonly signal: AbortSignal
  /** Resolves once the message is on disk. Acknowledge it to the platform only then. */
  message(message: Incoming): Promise<void>
  /** Gives a few words to show to the one who pressed. */
  press(press: Press): Promise<string>
  /** Tells the operator why nothing is received, or with `undefined` that all is well again. */
  report(problem: unknown): void
}

/** A POST to `/channels/NAME`, from anybody. */
export interface WebhookRequest {
  readonly headers: IncomingHttpHeaders
  readonly body: Buffer
}

/** The answer to a `WebhookRequest`. */
export interface WebhookResponse {
  readonly status: number
  readonly body?: JsonObject
}

/** One bot on one platform. Its errors may be `ChannelFailure`s. */
export interface Channel {
  readonly limits: ChannelLimits
  /** A `send` with an earlier one's `key` makes no second message, and gives the first one's id. */
  readonly idempotent?: boolean
  /** After `start`: a setting of the bot that keeps it from working in groups, and what to change. */
  readonly groupAdvice?: string
  /** Signs in, and receives from then until `host.signal` is aborted. */
  start(host: ChannelHost): Promise<void>
  /** Called only after `start`. It must verify that the request is the platform's. */
  webhook?(request: WebhookRequest): Promise<WebhookResponse>
  /** Gives the new message's id. `replyTo` is the id of an `Incoming`. */
  send(
    to: Address,
    message: Outgoing,
    options: { readonly key: string; readonly replyTo?: string },
  ): Promise<string>
  /** A file's bytes. It is asked only for those of people who are let in. */
  download?(file: IncomingFile, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>>
  /** Replaces all of a message, buttons included. An edit that changes nothing is no error. */
  edit(to: Address, id: string, message: Outgoing): Promise<void>
}

/** The default export of a module that the settings name as a channel's `type`. */
export type ChannelFactory = (options: never) => Awaitable<Channel>

/** A channel, and who gets in by it. */
export interface ChannelEntry {
  readonly channel: Channel
  /** The platform's ids of people who need no pairing. */
  readonly allow?: readonly string[]
  /** Whether a stranger is given a pairing code. Default: true. */
  readonly pairing?: boolean
}

/** Options of `createGateway`. */
export interface GatewayOptions {
  readonly server: Server
  /** The server's state folder. The gateway keeps its own in `gateway` there. */
  readonly home: string
  /** The absolute path of the folder in which each user gets a root. */
  readonly roots: string
  /** What each user's tenant is made from. */
  readonly template?: Pick<Tenant, 'options' | 'limits' | 'allow'>
  /** By name: up to 20 lower-case letters and digits. A name is part of its users' ids. */
  readonly channels: Readonly<Record<string, ChannelEntry>>
  /** How long a pairing code lasts. Default: an hour. */
  readonly pairingMs?: number
  /** Texts that are blanked in whatever a channel's error says, such as its token. */
  readonly secrets?: readonly string[]
  /** Default: no log. */
  readonly log?: (record: LogRecord) => void
}

/** A channel as the operator sees it. */
export interface ChannelState {
  readonly name: string
  readonly status: 'starting' | 'running' | 'failing' | 'stopped'
  /** Why it is failing. It holds no secret. */
  readonly problem?: string
  /** What to change so that it works in groups. */
  readonly groupAdvice?: string
  /** Messages that wait to be sent or edited. */
  readonly waiting: number
}

/** A stranger who waits to be let in. */
export interface Pairing {
  /** Only that person has been shown it. */
  readonly code: string
  /** `CHANNEL:ID`, with the platform's id. */
  readonly user: string
  readonly channel: string
  /** What they call themselves, which proves nothing. Show it as plain text. */
  readonly name: string
  /** Epoch milliseconds. */
  readonly expires: number
}

/** Somebody who gets in. One who is listed appears with their first message. */
export interface GatewayUser {
  /** `CHANNEL:ID`, with the platform's id. */
  readonly id: string
  readonly channel: string
  /** What they call themselves. Show it as plain text. */
  readonly name: string
  /** It is made with their first message. */
  readonly tenant: string
  readonly by: 'listed' | 'paired'
  /** Epoch milliseconds. */
  readonly since: number
}

/** Who gets in. Any process can use it, and a running gateway follows. It checks no login. */
export interface Admissions {
  /** Those that have not expired, oldest first. */
  pairings(): Promise<readonly Pairing[]>
  /** Refuses with `unknown_pairing`, or with `tenant_exists` while a removed tenant's state is there. */
  approve(code: string): Promise<GatewayUser>
  /** The person gets no other code until this one would have expired. Refuses as `approve`. */
  refuse(code: string): Promise<void>
  users(): Promise<readonly GatewayUser[]>
  /**
   * Shuts a user out, also one who is listed, until they are paired anew. Every key of their tenant
   * is revoked, and its turns, tasks and schedules end. Its files stay. Refuses with `unknown_user`.
   */
  revoke(id: string): Promise<void>
}

/**
 * Makes a login to `user.tenant`, and gives its URL. It should work once and not for long, and rest
 * on a key of that tenant's, so that it ends when the user is revoked.
 */
export type Login = (user: GatewayUser) => Awaitable<string>

/** Chat platforms in front of a server. */
export interface Gateway extends Admissions {
  channels(): readonly ChannelState[]
  /**
   * Answers `/web` with `login`. The URL is sent only in a private chat, and is neither stored nor
   * logged. Returns a function that takes the offer back.
   */
  offerLogin(login: Login): () => void
  /**
   * Stops receiving, and sends what waits for up to `flushMs` (default 5,000). The rest is sent after
   * the next start. Close the server first, so that turns can be approved while it drains.
   */
  close(options?: { readonly flushMs?: number }): Promise<void>
}
