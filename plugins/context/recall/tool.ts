import { type Output, TaploopError, type ToolInputs, textOf } from 'taploop'
import { head, longFieldsOf, objectSchema, redact, type Tool, type ToolContext } from 'taploop/kit'
import { isDenied } from './denials.ts'
import { plainText } from './items.ts'
import { memories } from './memory.ts'

const pageChars = 30_000

/** The tool `Recall`. */
export const recallTool: Tool<ToolInputs['Recall']> = {
  name: 'Recall',
  description: "Shows an earlier call's result again, by the call's id.",
  inputSchema: objectSchema(
    { id: { type: 'string' }, offset: { type: 'integer', minimum: 0 } },
    'id',
  ),
  readOnly: true,
  display: { kind: 'search', subject: ({ query, id }) => query ?? id ?? '' },
  operations: () => [],
  run: read,
}

async function read(
  { id = '', offset = 0 }: ToolInputs['Recall'],
  context: ToolContext,
  before = Infinity,
): Promise<Output> {
  const { agent } = context
  const session = memories.of(agent)
  const call = (await session.pastOf(agent)).calls.get(id)
  if (!call?.resultItem || call.seq >= before || (await isDenied(call, session.judging(agent))))
    throw new TaploopError('invalid_input', `Nothing that you can recall has the id "${id}".`)
  // What it showed then may have been denied since.
  if (call.name === recallTool.name) return read(call.input, context, call.seq)
  // Masking leaves a long input out too, and names this id for it.
  const input = longFieldsOf(call).length > 0 && `${plainText(call.input)}\n\nResult:`
  const shown = input ? [{ type: 'text', text: input } as const] : []
  const content = redact(agent, [...shown, ...call.resultItem.content])
  const text = textOf({ content })
  const page = head(text.slice(offset), pageChars)
  const end = offset + page.length
  const more =
    end < text.length ? `\n[Of ${text.length} characters. Go on with offset ${end}.]` : ''
  const images = offset === 0 ? content.filter(({ type }) => type === 'image') : []
  return { status: 'ok', content: [{ type: 'text', text: page + more }, ...images] }
}
