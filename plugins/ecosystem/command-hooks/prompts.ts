import {
  type Content,
  type Input,
  noUsage,
  type SessionContext,
  TaploopError,
  type TurnResult,
  textOf,
} from 'taploop'
import { Commands } from 'taploop/kit'
import { joined } from './answer.ts'
import type { Start } from './lifetime.ts'
import { endingOf, keepNote, type Runner } from './runner.ts'
import type { Answer } from './types.ts'

/** Gives a result for input that must not reach the model. */
type Check = (input: Input) => Promise<TurnResult | undefined>

/** UserPromptSubmit. */
export function tapPrompts(context: SessionContext, runner: Runner, start: Start): void {
  /** Made on first use, which most sessions never come to. */
  let check: Check | undefined
  context.hooks.input.tap({ name: 'UserPromptSubmit', stage: 'outgoing' }, input => {
    if (runner.has('UserPromptSubmit')) check ??= promptCheck(context, runner, start)
    return check?.(input)
  })
}

/** UserPromptExpansion. */
export function tapCommands({ optional }: SessionContext, runner: Runner): void {
  optional(Commands)?.restrict?.(async (name, _access, { args, agent }) => {
    const fields = { expansion_type: 'slash_command', command_name: name, command_args: args }
    const prompt = `/${name} ${args}`.trim()
    const answers = await runner.during('UserPromptExpansion', { ...fields, prompt }, agent)
    const reason = joined(answers, 'block')
    if (reason) throw new TaploopError('hook_blocked', `A hook refused /${name}: ${reason}`)
  })
}

function promptCheck(context: SessionContext, runner: Runner, start: Start): Check {
  const { hooks, session, agent: main, optional } = context
  /** What hooks added to input that is not in the history yet, by that input's first part. */
  const waiting: { readonly key: string; readonly text: string }[] = []
  let previous: Promise<unknown> = Promise.resolve()
  /** The last prompt that went unchecked and was handed back, and the hooks that had failed. */
  let handedBack: { readonly prompt: string; readonly hookIds: readonly unknown[] } | undefined
  let waived: readonly unknown[] = []

  /** No call is there to ask about, so a person says yes by sending the same prompt again. */
  function unchecked(prompt: string, answers: readonly Answer[]): string | undefined {
    if (session.interactive && handedBack?.prompt === prompt)
      waived = [...waived, ...handedBack.hookIds]
    const failed = answers.filter(({ failedHook }) => failedHook && !waived.includes(failedHook))
    const reason = joined(failed, 'reason')
    handedBack = reason ? { prompt, hookIds: failed.map(each => each.failedHook) } : undefined
    const remedy = session.interactive
      ? 'Send it again to go on without that hook.'
      : 'Fix that hook, or give it "onFailure": "continue".'
    return reason && `The prompt was not sent. ${reason}\n${remedy}`
  }

  async function submit({ content, signal }: Input): Promise<TurnResult | undefined> {
    if (!runner.has('UserPromptSubmit')) return undefined
    const unsent = { text: '', usage: noUsage, returned: content }
    const scope = { agent: main, signal }
    const started = endingOf(await start(scope))
    if (started) return { ...unsent, ...started }
    const prompt = textOf({ content })
    const answers = await runner.fire('UserPromptSubmit', { prompt }, scope)
    if (signal.aborted) return { ...unsent, status: 'interrupted' }

    const reason = joined(answers, 'stop') ?? joined(answers, 'block')
    const message = reason ? `A hook refused the prompt: ${reason}` : unchecked(prompt, answers)
    if (message) return { ...unsent, status: 'refused', error: { code: 'hook_blocked', message } }
    const text = joined(answers, 'context')
    if (optional(Commands)?.match(content)) keepNote(main, text)
    else if (text && content[0]) waiting.push({ key: keyOf(content[0]), text })
    return undefined
  }

  function take(part: Content): string | undefined {
    const at = waiting.findIndex(({ key }) => key === keyOf(part))
    return at < 0 ? undefined : waiting.splice(at, 1)[0]?.text
  }

  hooks.appended.tap('prompt-delivered', entry => {
    if (entry.type !== 'message' || entry.agentId !== main.id) return
    if (entry.message.role !== 'user' || entry.message.source) return
    for (const part of entry.message.content) keepNote(main, take(part))
  })
  hooks.event.tap('prompt-returned', event => {
    if (event.type === 'input.returned' && event.content[0]) take(event.content[0])
  })

  // One after the other, so that no input overtakes one whose hooks are slow.
  return input => {
    const submitted = previous.then(() => submit(input))
    previous = submitted.catch(() => {})
    return submitted
  }
}

function keyOf(part: Content): string {
  return part.type === 'text' ? part.text : part.data
}
