import type { ElicitResult } from '@modelcontextprotocol/client'
import type { JsonObject } from 'taploop'
import type { Elicitation } from './elicitation.ts'

/** Options of `mcp`. */
export interface McpOptions {
  /** Servers by name, as in `.mcp.json`. */
  readonly servers?: Readonly<Record<string, JsonObject>>
  /** The folder of `mcp.json` and of OAuth tokens. */
  readonly home?: string
  /** A person's home folder, which holds `.claude.json`. */
  readonly userHome?: string
  /** Whether the servers in `~/.claude.json` start. Default: they do not, and a warning says so. */
  readonly fromClaudeCode?: boolean
  /** How long a server may take to start and list what it has. Default: 30,000. */
  readonly startTimeoutMs?: number
  /** How long the first request to the model waits for servers. Default: 10,000. */
  readonly waitMs?: number
  /** How long a call may go without an answer or progress. Default: 300,000. */
  readonly callTimeoutMs?: number
  /** The fraction of the context window that tool definitions may take. Default: 0.1. */
  readonly windowShare?: number
  /** A page of your own at which an OAuth sign-in ends. Default: the engine listens at `http://127.0.0.1:33418/callback`. */
  readonly redirectUrl?: string
}

/** Texts by name. */
export type Strings = Readonly<Record<string, string>>

/** A server that is a process. Without `cwd`, it starts in an empty folder. */
export interface Local {
  readonly type: 'stdio'
  readonly command: string
  readonly args: readonly string[]
  readonly env: Strings
  /** A file of variables, and the names in `env` that it does not override. */
  readonly envFile?: { readonly path: string; readonly except: readonly string[] }
  readonly cwd?: string
  /** The project's folder, if the server may be told of it. */
  readonly root?: string
  /** The folder of the bundle whose files its relative paths may name. */
  readonly bundleRoot?: string
}

/** A server at a URL. */
export interface Remote {
  /** Without one, `http` and then `sse` are tried. */
  readonly type?: 'http' | 'sse'
  readonly url: string
  readonly headers: Strings
  readonly helper?: Helper
  readonly oauth?: OAuthSettings
  readonly proxyVariables: Strings
}

/** A shell command that prints headers. Without `cwd`, it starts in an empty folder. */
export interface Helper {
  readonly script: string
  readonly env: Strings
  readonly cwd?: string
  /** The project's folder, in which no shell is looked for. */
  readonly root: string
}

/** How to sign in to a server, where the defaults do not do. */
export interface OAuthSettings {
  readonly clientId?: string
  readonly clientSecret?: string
  readonly clientMetadataUrl?: string
  readonly callbackPort?: number
  /** With spaces between them. */
  readonly scopes?: string
}

/** How to reach a server, with every variable expanded. */
export type Address = Local | Remote

/** A tool or prompt as a server lists it, checked no further than its name. */
export type Listed = JsonObject & { readonly name: string }

/** What a server has. */
export interface Catalogue {
  readonly tools: readonly Listed[]
  readonly prompts: readonly Listed[]
  readonly resources: boolean
  readonly instructions?: string
  readonly problems: readonly string[]
}

/** The bounds of one request. */
export interface RequestOptions {
  readonly signal: AbortSignal
  readonly timeout: number
  /** The setting that `timeout` comes from. */
  readonly setting: string
  /** Who answers what the server asks meanwhile. There is one for each session. */
  readonly person?: Person
  onProgress?(text: string): void
}

/** What the sender of a request decides about it. */
export type CallOptions = Pick<RequestOptions, 'signal' | 'onProgress'>

/** Answers a server's questions. */
export type Person = (question: Elicitation, signal: AbortSignal) => Promise<ElicitResult>

/** What a server says of itself when it is greeted. */
export interface Greeting {
  readonly capabilities: JsonObject
  readonly instructions?: string
}

/** Sends a request to one server. */
export type Ask = (method: string, params: JsonObject) => Promise<JsonObject>

/** The query of the address at which a sign-in ends. */
export type Redirect = { readonly code: string; readonly state: string; readonly iss?: string }
