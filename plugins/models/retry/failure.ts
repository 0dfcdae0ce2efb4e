import { TaploopError } from 'taploop'
import { ModelError } from 'taploop/kit/models'

/** A model was silent for too long. */
export class Timeout extends TaploopError {
  readonly retryable = true
  readonly retryAfterMs = undefined
}

/** What went wrong with a model, as opposed to an interrupt or a fault of a plugin. */
export type Failure = ModelError | Timeout

/** Whether something that was thrown is a `Failure`. */
export function isFailure(error: unknown): error is Failure {
  return error instanceof ModelError || error instanceof Timeout
}

/** The same failure, with a remark after its message, on one line. */
export function withRemark(failure: Failure, remark: string): Failure {
  const message = `${failure.message} (${remark})`.replace(/\s+/g, ' ')
  const copy =
    failure instanceof ModelError
      ? new ModelError(failure.code, message, failure)
      : new Timeout(failure.code, message)
  return Object.assign(copy, { plugin: failure.plugin, hook: failure.hook })
}
