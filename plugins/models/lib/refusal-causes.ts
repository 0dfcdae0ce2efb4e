import type { ModelErrorCode, ModelErrorDetails, Objection } from './error.ts'

/** How a model that always thinks refuses to stop. */
export const mustThink =
  /(thinking|reasoning).{0,60}(is mandatory|cannot be (disabled|turned off))/i

/** How servers refuse a tool's definition. The last line is llama.cpp's, which names no tool. */
export const badTool = new RegExp(
  [
    'invalid (json )?schema for (function|tool)|invalid (function|tool) (parameters? )?schema',
    'function_?declarations\\[|\\binput_?schema\\b',
    '\\btools(\\[\\d+\\]|\\.\\d+)?\\.(function\\.|custom\\.)?(parameters|description)',
    'schema conversion failed|unrecognized schema|(parse|parsing) grammar',
  ].join('|'),
  'i',
)

const refused =
  /support|unrecognized|unexpected|unknown|permitted|invalid|should be|does not match/i

/** What a server's words must match, all of it. The first row that does, counts. */
const signs: readonly (readonly [Objection, ...RegExp[]])[] = [
  // First, since a tool's own names may hold any of the words below.
  ['tool', badTool],
  ['protocol', /function tools with reasoning_effort are not supported/i],
  ['reasoning', /signature|encrypted.content/i, /invalid|corrupt|not valid|verif|decrypt/i],
  ['reasoning', /thinking`? blocks?.{0,80}(modified|bound)|without its required/i],
  [
    'any_image',
    new RegExp(
      [
        "(not|n't|that) support (images?(?![\\w/]| (format|type|size))|vision|multi-?modal)|not a multi-?modal model",
        '(images|image.inputs?|vision) (is|are) (not|only) (supported|enabled|available)',
        'image_url.{0,3} (is only supported|expected .?text)|required for image input',
        'at most 0 image',
      ].join('|'),
      'i',
    ),
  ],
  ['image', /(load|decode|process).{0,20}image|image: unknown format/i],
  ['effort', /effort|output_config|chat_template_kwargs|enable_thinking/i, refused],
  [
    'effort',
    /thinking\.|adaptive thinking|support thinking|(^|['"`, ])thinking(['"`:]|$)/i,
    refused,
  ],
  ['effort', mustThink],
]

/** Some servers refuse with a 404 or a 500 what others refuse with a 400. */
const refusals: readonly ModelErrorCode[] = ['bad_request', 'server_error', 'wrong_url']

const windowSize = new RegExp(
  `(?:${[
    '"n_ctx":',
    'tokens? > (?=\\d+ maximum)',
    'maximum (?:context|prompt|model) length (?:is|of) \\(?',
    "(?:available context size|model's context length|maximum context length|tokens allowed) \\(",
    'model token limit: ?',
    'input length should be \\[1, ?',
    'model with (?=\\d+ maximum context)',
  ].join('|')})(\\d{1,3}(?:,\\d{3})+(?!\\d)|\\d+)`,
  'i',
)

/** What a refusal tells about its cause. `words` are the server's message, and `body` all it sent. */
export function refusalCause(code: ModelErrorCode, words: string, body: string): ModelErrorDetails {
  if (code === 'context_overflow') {
    const contextWindow = Number(windowSize.exec(body)?.[1]?.replaceAll(',', '')) || undefined
    const countsOutput = /you requested|max_(\w{1,30}_)?tokens|output tokens/i.test(words)
    return { contextWindow, objection: countsOutput ? 'output_limit' : undefined }
  }
  if (!refusals.includes(code)) return {}
  const [objection] = signs.find(([, ...all]) => all.every(sign => sign.test(words))) ?? []
  if (objection) return { objection }
  return code === 'bad_request' && /image/i.test(words) ? { objection: 'image' } : {}
}
