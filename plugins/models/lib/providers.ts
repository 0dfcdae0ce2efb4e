import type { Effort, ModelSettings, Quirks } from 'taploop/kit'
import { atLevels } from './effort.ts'
import { mergeFields } from './json.ts'

/** A service or server that speaks Chat Completions, and what is particular to it. */
export interface NamedProvider {
  readonly baseUrl: string
  /** Where its users keep their key. A provider without one is a server that needs no key. */
  readonly keyVariable?: string
  /** The hosts, port included, at which `openai-compatible` takes these settings too. */
  readonly hosts?: RegExp
  readonly quirks: Quirks
  /** The quirks of the first row that matches the model's id, over those above. */
  readonly byModel?: readonly (readonly [model: RegExp, quirks: Quirks])[]
}

const plain = (reasoning_effort: Effort) => ({ reasoning_effort })
const qwen = (...levels: Effort[]): Quirks => ({
  efforts: {
    none: { enable_thinking: false },
    ...atLevels(levels, level => ({ enable_thinking: true, ...plain(level) })),
  },
})

const table = {
  deepseek: {
    baseUrl: 'https://api.deepseek.com',
    keyVariable: 'DEEPSEEK_API_KEY',
    hosts: /^api\.deepseek\.com$/,
    quirks: {
      reasoning: 'always',
      efforts: {
        none: { thinking: { type: 'disabled' } },
        ...atLevels(['low', 'high', 'max'], plain),
      },
    },
  },
  glm: {
    baseUrl: 'https://api.z.ai/api/paas/v4',
    keyVariable: 'ZAI_API_KEY',
    hosts: /^(api\.z\.ai|open\.bigmodel\.cn)$/,
    quirks: {
      body: { tool_stream: true, thinking: { type: 'enabled', clear_thinking: false } },
      efforts: atLevels(['low', 'high', 'max'], plain),
    },
    byModel: [
      [
        /^glm-(4|5(\.[01])?(-|$))/,
        { efforts: { none: { thinking: { type: 'disabled' } }, high: {} } },
      ],
    ],
  },
  qwen: {
    baseUrl: 'https://dashscope-intl.aliyuncs.com/compatible-mode/v1',
    keyVariable: 'DASHSCOPE_API_KEY',
    hosts: /^(dashscope(-\w+)?|[\w.-]+\.maas)\.aliyuncs\.com$/,
    quirks: qwen('low', 'high', 'xhigh'),
    byModel: [
      [/^qwen3\.[89]/, qwen('low', 'medium', 'xhigh')],
      [
        /^qwen[3-]/,
        { efforts: { none: { enable_thinking: false }, high: { enable_thinking: true } } },
      ],
    ],
  },
  gemini: {
    baseUrl: 'https://generativelanguage.googleapis.com/v1beta/openai',
    keyVariable: 'GEMINI_API_KEY',
    hosts: /^generativelanguage\.googleapis\.com$/,
    quirks: { thoughtSignatures: true, efforts: atLevels(['low', 'medium', 'high'], plain) },
  },
  openrouter: {
    baseUrl: 'https://openrouter.ai/api/v1',
    keyVariable: 'OPENROUTER_API_KEY',
    hosts: /^(\w+\.)?openrouter\.ai$/,
    quirks: {
      efforts: atLevels(['none', 'low', 'medium', 'high', 'xhigh'], effort => ({
        reasoning: { effort },
      })),
    },
    byModel: [[/^~?anthropic\//, { cacheControl: true }]],
  },
  ollama: {
    baseUrl: 'http://127.0.0.1:11434/v1',
    hosts: /^ollama\.com$|:11434$/,
    quirks: { efforts: atLevels(['none', 'low', 'medium', 'high'], plain) },
  },
  // The ports of the next two are so common that they say nothing about who listens there.
  vllm: {
    baseUrl: 'http://127.0.0.1:8000/v1',
    quirks: {
      efforts: {
        none: { chat_template_kwargs: { enable_thinking: false } },
        ...atLevels(['low', 'medium', 'high', 'xhigh'], level => ({
          chat_template_kwargs: { enable_thinking: true },
          ...plain(level),
        })),
      },
    },
  },
  'llama.cpp': {
    baseUrl: 'http://127.0.0.1:8080/v1',
    quirks: {
      efforts: {
        none: { chat_template_kwargs: { enable_thinking: false } },
        ...atLevels(['low', 'medium', 'high', 'xhigh'], level => ({
          chat_template_kwargs: { enable_thinking: true, ...plain(level) },
        })),
      },
    },
  },
} satisfies Record<string, NamedProvider>

/** The providers that `openaiCompatible()` serves under their own names. */
export const namedProviders: Readonly<Record<string, NamedProvider>> = table

/** Who serves a model: its `provider`, or for `openai-compatible` the one that its URL belongs to. */
export function vendorOf({ provider, baseUrl }: ModelSettings): string {
  if (provider !== 'openai-compatible') return provider
  const host = baseUrl === undefined ? undefined : new URL(baseUrl).host
  if (host === undefined || host === 'api.openai.com') return 'openai'
  return Object.keys(table).find(name => namedProviders[name]?.hosts?.test(host)) ?? provider
}

/** A model's quirks: its user's over those of its provider. */
export function quirksOf(settings: ModelSettings): Quirks {
  const { quirks, byModel } = namedProviders[vendorOf(settings)] ?? {}
  const [, ofModel] = byModel?.find(([model]) => model.test(settings.model)) ?? []
  const own = Object.entries(settings.quirks ?? {}).filter(([, value]) => value !== undefined)
  const body = mergeFields(quirks?.body, settings.quirks?.body)
  return { ...quirks, ...ofModel, ...Object.fromEntries(own), body }
}
