import { RequestError } from '@agentclientprotocol/sdk'
import { type ErrorInfo, errorInfo, TaploopError } from 'taploop'
import { ModelMissing } from '../setup/models.ts'

/** The protocol's number for each of Taploop's codes. Any other is an internal error. */
const numbers: readonly (readonly [RegExp, number])[] = [
  [/^(model_missing|auth_failed)$/, -32000],
  [/^unknown_session$/, -32002],
  [/^(invalid_(input|arguments|cwd|session_id)|(unknown|ambiguous)_command)$/, -32602],
  [/^(image_\w+|too_many_images)$/, -32602],
]

/** An error as the protocol has it. Editors show its `message`, so that says all. */
export function requestError({ code, message }: ErrorInfo): RequestError {
  const number = numbers.find(([codes]) => codes.test(code))?.[1] ?? -32603
  return new RequestError(number, message, { code })
}

/** The error for a request that cannot be meant as it is. */
export function invalid(message: string): TaploopError {
  return new TaploopError('invalid_arguments', message)
}

/** Does the work of a request, and words its failure for the editor. */
export async function answering<Value>(work: () => Promise<Value>): Promise<Value> {
  try {
    return await work()
  } catch (error) {
    if (error instanceof RequestError) throw error
    if (!(error instanceof ModelMissing)) throw requestError(errorInfo(error))
    const message = `${error.message} To choose one in a terminal, run: taploop acp --setup`
    throw requestError({ code: 'model_missing', message })
  }
}
