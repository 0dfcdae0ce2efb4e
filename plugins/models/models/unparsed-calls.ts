import { callsOf, type Prompt, type Reply, textOf } from 'taploop'
import { isObject, type ModelSettings } from 'taploop/kit'
import { ModelError, parseJson, vendorOf } from 'taploop/kit/models'

/** How chat templates open a call. Each needs the start of a call after it, which mere mention lacks. */
const opening = new RegExp(
  [
    // Hermes, Qwen, SmolLM, GLM, Granite, Nemotron, MiniMax, Seed and Claude
    /<(?:\w+:)?(?:tool_?calls?|function_calls?|TOOLCALL)>\s{0,20}(?:[[{]\s{0,20}["{]|<\w|[\w-]+\s{0,20}[<({])/,
    /<function=[\w-]+>|<invoke name="/,
    // Mistral, and LM Studio's own form
    /\[TOOL_(?:CALLS|REQUEST)\]\s{0,20}(?:[[{]|[\w-]+[[{])/,
    // Llama, Phi, Kimi, Gemma, LFM and Command
    /<\|(?:python_tag|python_start|tool_calls?\w{0,20}|START_ACTION)\|?>\s{0,20}(?:[[{<]|[\w-]+[.:(])/,
    // DeepSeek
    /<[｜|]{1,2}(?:tool▁calls?▁begin[｜|]>[<\w]|DSML[｜|]{1,2} ?\w+(?:>\s{0,20}<| name=))/,
    // gpt-oss
    /(?:<\|start\|>assistant)?<\|channel\|>\w+ to=/,
    // node-llama-cpp's form, for a template that has none
    /\|\|(?: ?call:? ?)?[\w-]+ ?\(\{/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
)

/** A call that lacks its marker, in JSON or Python. Only the name of a tool tells it from data. */
const unmarked =
  /^(?:<tools?>)?(?:\[?\{\s{0,20}"name": ?"([\w-]+)",\s{0,20}"(?:arguments|parameters)"|\[([\w-]+)\(\w+=)/gm

const advice = new Map([
  ['vllm', "Start vLLM with --enable-auto-tool-choice and this model's --tool-call-parser."],
  ['llama.cpp', 'Start llama-server with --jinja, and a --chat-template-file that has tool calls.'],
  ['ollama', "Update Ollama, and use a model whose TEMPLATE has tool calls: see 'ollama show'."],
])
const generalAdvice =
  "Use a model that was trained to call tools, and turn on its server's parser for them: " +
  '--enable-auto-tool-choice and --tool-call-parser in vLLM, --jinja in llama.cpp.'

/** Throws if a reply would end the turn, although the model meant to call a tool. */
export function checkCallsParsed(reply: Reply, prompt: Prompt, model: ModelSettings): void {
  if (prompt.tools.length === 0 || reply.stop !== 'end' || callsOf(reply).length > 0) return
  if (!holdsCall(withoutFence(withoutThoughts(textOf(reply)).trimEnd()), prompt)) return
  throw new ModelError(
    'call_as_text',
    `"${model.model}" wrote a tool call that came back as text, so nothing ran. ${advice.get(vendorOf(model)) ?? generalAdvice}`,
    { usage: reply.usage },
  )
}

/** A call outside code has three signs, and needs two: it starts a line, ends the reply, names a tool. */
function holdsCall(text: string, { tools, messages }: Prompt): boolean {
  const isTool = (word: unknown): boolean => tools.some(({ name }) => name === word)
  const json = /^\s*[[{]/.test(text) ? parseJson(text) : undefined
  if (json !== undefined) {
    // Llama's calls have no marker. An answer that was asked for as JSON may look like one.
    const asked = messages.findLast(each => each.role === 'user' && !each.source)
    if (asked?.role === 'user' && asked.options?.schema) return false
    return [json]
      .flat()
      .some(each => isObject(each) && isTool(each.name) && (each.arguments ?? each.parameters))
  }
  const openings = [...text.matchAll(opening)]
  const named = [...text.matchAll(unmarked)].filter(([, json, python]) => isTool(json ?? python))
  if (openings.length + named.length === 0) return false
  const prose = withoutCode(text)
  const endsReply = /(?:[>}\]]|[}"]\))$/.test(text.slice(-2))
  if (endsReply && named.some(({ index }) => prose[index] !== ' ')) return true
  return openings.some(({ index }) => {
    if (prose[index] === ' ') return false
    const startsLine = /(?:^|\n) {0,3}$/.test(text.slice(Math.max(0, index - 5), index))
    const namesTool = text
      .slice(index, index + 200)
      .split(/[^\w-]+/)
      .some(isTool)
    return [startsLine, endsReply, namesTool].filter(Boolean).length >= 2
  })
}

/** Without a parser for reasoning, a call that the model only considered is in the text too. */
function withoutThoughts(text: string): string {
  const end = text.trimStart().startsWith('<think>') ? text.indexOf('</think>') : -1
  return end < 0 ? text : text.slice(end + '</think>'.length)
}

/** A code block with no word around it is no example. */
function withoutFence(text: string): string {
  const body = /^\s*```\w*\n(.*)\n```$/s.exec(text)?.[1]
  return body === undefined || body.includes('\n```') ? text : body
}

/** The text with spaces in place of Markdown's code and quotations. */
function withoutCode(text: string): string {
  const blank = (part: string): string => ' '.repeat(part.length)
  let fence: string | undefined
  const lines = text.split('\n').map(line => {
    const [, marks, after] =
      /^\s*(?:[-*] |\d+\. )?(`{3,}(?!.*`)|~{3,})(.*)/s.exec(line.slice(0, 200)) ?? []
    const quoted = fence ?? marks ?? /^(?: {4}|\t| {0,3}>)/.test(line)
    if (!fence) fence = marks
    else if (marks?.startsWith(fence) && !after?.trim()) fence = undefined
    return quoted ? blank(line) : line.replace(/(`{1,3})[^`]+\1/g, blank)
  })
  return lines.join('\n')
}
