import { type JsonObject, TaploopError } from 'taploop'
import { objectSchema } from 'taploop/kit'
import { schemaProblem } from 'taploop/plugins'
import type { Methods, Panel } from './protocol.ts'

const text = (maxLength: number) => ({ type: 'string', maxLength })
const words = text(2_000_000)
const excerpt = objectSchema(
  { path: text(4096), first: { type: 'integer', minimum: 1 }, text: words },
  'path',
  'first',
  'text',
)
const part = {
  anyOf: [
    objectSchema(
      {
        type: { const: 'text' },
        text: words,
        literal: { type: 'boolean' },
        excerpt,
        excerptId: text(100),
      },
      'type',
      'text',
    ),
    objectSchema(
      { type: { const: 'image' }, mediaType: text(100), data: text(8e6) },
      'type',
      'data',
    ),
  ],
}
const edit = objectSchema({ turnId: text(500), path: text(4096), approvalId: text(500) }, 'path')

const schemas: Readonly<Record<keyof Methods, JsonObject>> = {
  call: objectSchema({ action: text(100), args: { type: 'object' } }, 'action'),
  send: objectSchema({ content: { type: 'array', maxItems: 200, items: part } }, 'content'),
  interrupt: objectSchema({}),
  dropSelection: objectSchema({}),
  draft: objectSchema({ text: words }, 'text'),
  copy: objectSchema({ text: words }, 'text'),
  openLink: objectSchema({ url: { ...text(8000), pattern: '^(https?://|mailto:)' } }, 'url'),
  openFile: objectSchema({ path: text(4096) }, 'path'),
  openPanel: objectSchema({ panel: { enum: ['todos', 'tasks'] } }, 'panel'),
  showDiff: edit,
}

/** The actions that each webview may call. */
const actions: Readonly<Record<Panel, RegExp>> = {
  chat: /^((approval|ui|plan|queue|todos|mode|model|task|subagent|usage|command|transcript|grant)\.\w+|checkpoint\.(list|changes|revert)|action\.list|path\.complete|shell\.background)$/,
  todos: /^todos\.list$/,
  tasks: /^task\.(list|peek|stop)$/,
  marketplace: /^(marketplace|package)\.\w+$/,
}

/** Throws unless this webview may ask for this, in this form. */
export function checkRequest(panel: Panel, method: unknown, args: unknown): void {
  const refuse = (problem: string): never => {
    throw new TaploopError('invalid_request', `Taploop refused a request of its view: ${problem}`)
  }
  const isKnown = typeof method === 'string' && Object.hasOwn(schemas, method)
  if (!isKnown || (panel !== 'chat' && method !== 'call')) refuse('it has no such method.')
  const problem = schemaProblem(schemas[method as keyof Methods], args)
  if (problem) refuse(problem)
  if (method === 'call' && !actions[panel].test((args as Methods['call']).action))
    refuse(`it may not call ${(args as Methods['call']).action}.`)
}
