import { defineService } from 'taploop'
import type { NoArguments } from './actions.ts'
import type { Question, QuestionAnswer } from './questions.ts'
import type { Waiting } from './waits.ts'

declare module 'taploop' {
  interface Events {
    /** A plugin waits for a person, who answers with `ui.respond`. */
    'ui.requested': UiRequest & { readonly id: string }
    /** A request no longer waits. `cancelled`: it was withdrawn, as by an interrupt. */
    'ui.resolved': { readonly id: string } & (UiResponse | { readonly outcome: 'cancelled' })
    /** A plugin tells the person something. */
    'ui.notified': { readonly plugin: string; readonly level: UiLevel; readonly message: string }
    /** The status line has changed, and these are all its parts. */
    'ui.status': { readonly statuses: readonly UiStatus[] }
  }
  interface Actions {
    'ui.list': { args: NoArguments; result: readonly Waiting<UiRequest>[] }
    'ui.respond': {
      args: { readonly id: string; readonly value: UiValue | null; readonly feedback?: string }
      result: null
    }
    'ui.statuses': { args: NoArguments; result: readonly UiStatus[] }
  }
}

/** One choice of a `select`. */
export type UiOption<Label extends string = string> = {
  readonly label: Label
  readonly description?: string
}

/** What a person is asked, as plain JSON. All of its text is plain text, and may be a model's. */
export type UiRequest = {
  readonly plugin: string
  /** The sub-agent in whose turn it is asked, if that has a name. */
  readonly agentName?: string
} & (
  | (UiPrompt & { readonly kind: 'confirm' })
  | (UiPrompt & {
      readonly kind: 'select'
      readonly options: readonly UiOption[]
      readonly multiple?: boolean
    })
  | (UiPrompt & {
      readonly kind: 'input'
      readonly placeholder?: string
      readonly initial?: string
    })
  | {
      readonly kind: 'questions'
      readonly questions: readonly Question[]
      readonly callId?: string
    }
)

/** The words of a request. */
export type UiPrompt = {
  /** The question. */
  readonly message: string
  /** What it is about, such as a command or a list of files. It is shown whole, line by line. */
  readonly detail?: string
}

/** By kind: yes or no; a label, or several; the text; one answer for each question. */
export type UiValue = boolean | string | readonly string[] | readonly QuestionAnswer[]

/** What a person did with a request. */
export type UiResponse =
  | { readonly outcome: 'answered'; readonly value: UiValue }
  | { readonly outcome: 'dismissed'; readonly feedback?: string }

/** How much a notice matters. */
export type UiLevel = 'info' | 'warning' | 'error'

/** One plugin's part of the status line. */
export type UiStatus = { readonly plugin: string; readonly text: string }

/** How long a request may wait. */
export interface UiWait {
  /** Withdraws the request. Without it, a request that is made in a turn ends with that turn. */
  readonly signal?: AbortSignal
}

/** What `select` takes. */
export type UiChoice<Label extends string> = UiPrompt &
  UiWait & { readonly options: readonly (Label | UiOption<Label>)[] }

/**
 * Reaches the person in whichever client they use. When a request is dismissed or interrupted, or
 * nobody is there to ask, `confirm` gives `false` and the others `undefined`.
 */
export interface UiService {
  confirm(request: string | (UiPrompt & UiWait)): Promise<boolean>
  /** Gives the labels that were chosen, which may be none. */
  select<const Label extends string>(
    request: UiChoice<Label> & { readonly multiple: true },
  ): Promise<Label[] | undefined>
  /** Gives the label that was chosen. */
  select<const Label extends string>(request: UiChoice<Label>): Promise<Label | undefined>
  /** `initial` is a text to edit, and `placeholder` a hint in an empty field. */
  input(
    request:
      | string
      | (UiPrompt & UiWait & { readonly placeholder?: string; readonly initial?: string }),
  ): Promise<string | undefined>
  /** Asks several things at once. The person may answer each in their own words. */
  questions(
    request: UiWait & { readonly questions: readonly Question[]; readonly callId?: string },
  ): Promise<
    { readonly answers: readonly QuestionAnswer[] } | { readonly feedback?: string } | undefined
  >
  /** Shows a line in the conversation. The model does not see it. */
  notify(notice: string | { readonly message: string; readonly level?: UiLevel }): void
  /** Sets this plugin's part of the status line. Without a text, takes it away. */
  status(text?: string): void
}

/** The session service through which a plugin asks and tells the person. */
export const Ui = defineService<UiService>('ui', 'Add ui().')
