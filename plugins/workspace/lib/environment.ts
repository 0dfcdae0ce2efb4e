import { delimiter, dirname, isAbsolute, join } from 'node:path'

/** Variables by name. */
export type Environment = Readonly<Record<string, string>>

/** The variable by which a launch's descendants are known after they leave its process group. */
export const treeVariable = 'TAPLOOP_PROCESS_TREE'

const providers = `AI21 AI_GATEWAY ANTHROPIC ARK AZURE_AI BASETEN BEDROCK CEREBRAS CLAUDE CO CODESTRAL
  CODEX COHERE DASHSCOPE DEEPINFRA DEEPSEEK FIREWORKS GEMINI GLM GROK GROQ HF HUGGING_?FACE KIMI
  LITELLM LLAMA LLM MINIMAX MISTRAL MOONSHOT NEBIUS NVIDIA OLLAMA OPENAI OPENROUTER PERPLEXITY QWEN
  REPLICATE SAMBANOVA SILICONFLOW TAPLOOP TOGETHER(AI)? VERTEX(AI)? VLLM VOYAGE XAI Z_?AI ZHIPU(AI)?`

const providerKeys = [
  // Whole families, because their URLs and custom headers carry credentials too.
  /^(ANTHROPIC|OPENAI|AZURE_OPENAI)_/i,
  /^((AZURE|GOOGLE|GOOGLE_GENERATIVE_AI)_API_KEY|AWS_BEARER_TOKEN_BEDROCK)$/i,
  // It opens every tenant's keys.
  /^TAPLOOP_DATABASE_URL$/i,
  new RegExp(
    `(^|_)(${providers.replace(/\s+/g, '|')})_(.{0,200}_)?(API)?(KEYS?|TOKEN|SECRET)(_|$)`,
    'i',
  ),
]

const secretName =
  /(^|_)(TOKENS?|SECRETS?|PASS(WORD|WD|PHRASE)?|(API)?KEY|CREDENTIALS?|AUTH|PAT)(_|$)|PASSWORD$/i

/** Whether a variable's name says that it holds a secret. */
export const isSecretName = (name: string): boolean => secretName.test(name)

/** The same variables, less the keys of model providers. */
export function withoutKeys(env: Environment): Environment {
  // In the variable of a bundle's option, `CLAUDE` names no provider.
  const isKey = (name: string): boolean =>
    providerKeys.some(key => key.test(name.replace(/^CLAUDE_PLUGIN_OPTION_/, '')))
  const kept = Object.entries(env).filter(([name]) => !isKey(name))
  return Object.fromEntries(kept)
}

/** The given variables over a minimal environment. Nothing comes from this process's own. */
export function childEnvironment(given: Readonly<Partial<Environment>> = {}): Environment {
  const windows = process.platform === 'win32'
  const env: Record<string, string> = {}
  // Windows ignores the case of names, and spells this one `Path`.
  for (const [name, value] of Object.entries(given))
    if (value !== undefined) env[windows ? name.toUpperCase() : name] = value

  const standard = windows
    ? [join(env.SYSTEMROOT ?? 'C:\\Windows', 'System32')]
    : ['/usr/local/bin', '/usr/bin', '/bin', '/usr/local/sbin', '/usr/sbin', '/sbin']
  // With a relative or empty entry, an allowed `ls` would run a repository's own file of that name.
  const folders = env.PATH?.split(delimiter).filter(isAbsolute) ?? []
  if (folders.length === 0) folders.push(...new Set([dirname(process.execPath), ...standard]))
  env.PATH = folders.join(delimiter)
  env.LANG ??= process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8'
  return Object.freeze(withoutKeys(env))
}
