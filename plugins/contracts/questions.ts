import type { NoArguments } from './actions.ts'
import type { Waiting } from './waits.ts'

declare module 'taploop' {
  interface Events {
    /** Questions wait for a person, who answers with `question.answer`. */
    'question.asked': AskedQuestions & { readonly id: string }
    /** A request no longer waits. `cancelled`: its turn ended first. */
    'question.resolved': { readonly id: string } & (
      | QuestionResponse
      | { readonly outcome: 'cancelled' }
    )
  }
  interface Actions {
    'question.list': { args: NoArguments; result: readonly Waiting<AskedQuestions>[] }
    'question.answer': {
      args: { readonly id: string; readonly answers: readonly QuestionAnswer[] }
      result: null
    }
    'question.decline': { args: { readonly id: string; readonly feedback?: string }; result: null }
  }
}

/** Something that the model asks. The person may always answer in their own words. */
export type Question = {
  readonly question: string
  /** A title of a word or two. */
  readonly header?: string
  readonly options: readonly { readonly label: string; readonly description?: string }[]
  readonly multiSelect?: boolean
}

/** A person's answer to one question: labels of its options, their own words, or both. */
export type QuestionAnswer = {
  readonly selected?: readonly string[]
  readonly text?: string
}

/** The questions of one call. */
export interface AskedQuestions {
  readonly callId: string
  readonly questions: readonly Question[]
}

/** What a person did with them. */
export type QuestionResponse =
  | { readonly outcome: 'answered'; readonly answers: readonly QuestionAnswer[] }
  | { readonly outcome: 'declined'; readonly feedback?: string }
