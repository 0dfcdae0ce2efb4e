import {
  type Agent,
  type Awaitable,
  type Actions as Contracts,
  type Hooks,
  type Json,
  type JsonObject,
  type TapInfo,
  TaploopError,
} from 'taploop'
import type { DeclaredAccess } from '../contracts/access.ts'
import { redact } from './redaction.ts'
import { schemaProblem } from './schema.ts'

/** Something that a client can ask for with `session.call(name, args)`. */
export interface Action<Args> {
  readonly name: string
  /** One line, for `action.list`. */
  readonly description?: string
  /** A function is given valid arguments and the main agent, and must change nothing. Default: `admin`. */
  readonly access?: DeclaredAccess<Args, [agent: Agent]>
  /** The JSON Schema of its arguments. Define it once, outside `apply`, so it compiles once. */
  readonly schema: JsonObject
  /** Returns plain JSON, or nothing. `agent` is the main agent. */
  run(args: Args, agent: Agent): Awaitable<unknown>
}

type ArgsOf<Name extends keyof Contracts> = Contracts[Name]['args']
/** A client gets `null` from an action that returns nothing. */
type ResultOf<Name extends keyof Contracts> = Contracts[Name]['result'] extends null
  ? unknown
  : Contracts[Name]['result']

/** Defines an action whose arguments and result are checked against the interface `Actions`. */
export function defineAction<Name extends keyof Contracts>(
  action: Omit<Action<ArgsOf<Name>>, 'run'> & {
    readonly name: Name
    run(args: ArgsOf<Name>, agent: Agent): Awaitable<ResultOf<Name>>
  },
): Action<ArgsOf<Name>> {
  return action
}

/** The schema of an object with these fields and no others. */
export function objectSchema(properties: JsonObject, ...required: string[]): JsonObject {
  return { type: 'object', properties, required, additionalProperties: false }
}

/** The schema of an action that takes nothing. */
export const noArguments: JsonObject = { type: 'object', additionalProperties: false }

/** A plugin's actions. */
export type Actions = readonly Action<never>[]

/** Registers an action on a session's hooks. */
export function addAction<Args>(hooks: Hooks, action: Action<Args>): void {
  addActions(hooks, [action])
}

/** Registers several: a list, or those that a function adds, each with its own type of arguments. */
export function addActions(
  hooks: Hooks,
  actions: Actions | ((add: <Args>(action: Action<Args>) => void) => void),
  handler?: ReturnType<typeof answering>,
): void {
  if (typeof actions === 'function') actions(action => addAction(hooks, action))
  else hooks.action.tap({ name: 'actions', data: actions }, handler ?? answering(actions))
}

/** The handler that answers these actions. Sessions can share it. */
export function answering(
  actions: Actions,
): (name: string, args: Json, main: Agent) => Promise<Json> | undefined {
  return (name, args, main) => {
    const action = actions.find(each => each.name === name)
    return action && answer(action, args, main).then(value => redact(main, value))
  }
}

/** The `data` of a tap of `action` that only looks on, and so makes no unknown name an action. */
export const answersNone = 'answers-none'

/** The actions behind a tap of `action`. A bare tap has none that are known. */
export function actionsOf({ hook, name, data }: TapInfo): Actions {
  return hook === 'action' && name === 'actions' && data ? (data as Actions) : []
}

async function answer(action: Action<never>, args: Json, main: Agent): Promise<Json> {
  checkArguments(action, args)
  return ((await action.run(args as never, main)) ?? null) as Json
}

/** Throws `invalid_arguments` unless they fit the action's schema. */
export function checkArguments({ name, schema }: Action<never>, args: unknown): void {
  const problem = schemaProblem(schema, args)
  if (problem)
    throw new TaploopError('invalid_arguments', `The arguments of ${name} are wrong: ${problem}.`)
}
