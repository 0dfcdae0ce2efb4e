import type { Awaitable, Plugin } from 'taploop'
import type {
  Examined,
  Judge,
  LayerContext,
  Operation,
  Outcome,
  Reviewer,
  ShellPart,
  Verdict,
} from 'taploop/kit'
import { misconfigured } from 'taploop/kit'
import { permissionLayer } from 'taploop/kit/permissions'
import { judgeEdit } from './permission-edit/index.ts'
import { judgeMcp } from './permission-mcp/index.ts'
import { judgeRead } from './permission-read/index.ts'
import { judgeShell, reviewShell } from './permission-shell/index.ts'
import { judgeSkill } from './permission-skill/index.ts'
import { judgeWeb } from './permission-web/index.ts'

/** What `overrideLayer` takes. */
export interface LayerOverride<Kind extends Operation['kind']> {
  readonly name: string
  readonly kind: Kind
  /** Answers for the exceptions. `undefined` leaves the operation to the built-in layer. */
  judge(operation: Examined<Kind>, context: LayerContext): Awaitable<Outcome | Verdict | undefined>
  /**
   * Whether a model analyses the shell lines that the built-in layer asks about. Default: false,
   * since the options of `permission-shell` go with it, and may have turned the analysis off.
   */
  readonly analysis?: boolean
}

type Answer = Outcome | Verdict | undefined

const judges: { readonly [Kind in Operation['kind']]: Judge<Kind> } = {
  read: judgeRead,
  edit: judgeEdit,
  shell: judgeShell,
  skill: judgeSkill,
  mcp: judgeMcp,
  web: judgeWeb,
}
const reviewers: { readonly [Kind in Operation['kind']]?: Reviewer<Kind> } = { shell: reviewShell }

/** The built-in layer of one kind, with your exceptions. It replaces `permission-KIND`. */
export function overrideLayer<Kind extends Operation['kind']>(
  override: LayerOverride<Kind>,
): Plugin {
  const { name, kind, judge, analysis = false } = override
  // `permissionLayer` words the refusal.
  if (typeof judge !== 'function') return permissionLayer({ name, kind, judge })
  if (typeof analysis !== 'boolean')
    return misconfigured(name, `"analysis" of the layer "${name}" must be true or false.`)
  const review = analysis ? reviewers[kind] : undefined
  return permissionLayer({
    name,
    kind,
    replaces: `permission-${kind}`,
    async judge(operation, context) {
      const answer = await judge(operation, context)
      if (answer === undefined) return judges[kind](operation, context)
      if (kind !== 'shell' || outcomeOf(answer) !== 'allow') return answer
      const line = operation as Examined<'shell'>
      const judgePart = (part: ShellPart): Awaitable<Answer> =>
        judge({ ...operation, command: part.text, parts: [part] }, context)
      return (await judgeRest(line, context, judgePart)) ?? answer
    },
    // In `auto` mode a review may allow, which must not undo an exception that asks.
    review:
      review &&
      (async (operation, context) =>
        (await judge(operation, context)) === undefined ? review(operation, context) : undefined),
  })
}

/** A judge in JavaScript may answer anything, and the gate denies what it does not know. */
function outcomeOf(answer: Answer | null): Outcome | undefined {
  return typeof answer === 'string' ? answer : answer?.outcome
}

/**
 * An exception for lines that begin with `make` must not allow what is chained to that or hidden
 * in it. So, like an allow rule, it covers each command by itself, and no flagged line. Gives the
 * answer for what it does not cover, if there is any.
 */
async function judgeRest(
  line: Examined<'shell'>,
  context: LayerContext,
  judgePart: (part: ShellPart) => Awaitable<Answer>,
): Promise<Answer> {
  const rest: ShellPart[] = []
  const objections: Answer[] = []
  for (const part of line.parts.length > 1 ? line.parts : []) {
    const answer = await judgePart(part)
    if (answer === undefined) rest.push(part)
    else if (outcomeOf(answer) === 'ask') objections.push(answer)
    else if (outcomeOf(answer) !== 'allow') return answer
  }
  const builtIn = await judgeShell({ ...line, parts: rest }, context)
  if (builtIn.warning) return builtIn
  return objections[0] ?? (builtIn.outcome === 'allow' ? undefined : builtIn)
}
