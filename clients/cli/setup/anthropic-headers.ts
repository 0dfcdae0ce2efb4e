import { arePlainHeaders, bareUrl } from 'taploop/kit/models'
import type { Environment } from '../../common/setup/home.ts'
import { builtInProviders } from '../../common/setup/models.ts'

type Headers = Readonly<Record<string, string>>

/** Whether a header of this name holds a key. */
export const isLogin = (name: string): boolean => /^authorization$|api-key$/i.test(name)

/**
 * A model's `saved` headers, over those in Anthropic's variables. These may be secrets, so a model
 * with a login of its own gets them only at the address that they were set for, and no second key.
 */
export function anthropicHeaders(
  saved: Headers | undefined,
  url: string,
  hasLogin: boolean,
  env: Environment,
): Headers | undefined {
  const meant = env.ANTHROPIC_BASE_URL?.trim() || builtInProviders.get('anthropic')?.baseUrl || ''
  const isMeant = URL.canParse(url) && URL.canParse(meant) && bareUrl(url) === bareUrl(meant)
  if (hasLogin && !isMeant) return saved
  const added = inVariables(env).filter(([name]) => !(hasLogin && isLogin(name)))
  const own = Object.entries(saved ?? {}).map(([name, value]) => [name.toLowerCase(), value])
  return added.length > 0 ? Object.fromEntries([...added, ...own]) : saved
}

function inVariables(env: Environment): [string, string][] {
  const workspace = env.ANTHROPIC_WORKSPACE_ID?.trim()
  const lines = (env.ANTHROPIC_CUSTOM_HEADERS ?? '').split('\n')
  const custom = lines.flatMap((line, index): [string, string][] => {
    if (line.trim() === '') return []
    const [name = '', ...rest] = line.split(':')
    const header: [string, string] = [name.trim().toLowerCase(), rest.join(':').trim()]
    if (rest.length > 0 && arePlainHeaders(Object.fromEntries([header]))) return [header]
    throw new Error(
      `Line ${index + 1} of ANTHROPIC_CUSTOM_HEADERS is no header. Write each as "Name: value", in ASCII, on a line of its own.`,
    )
  })
  return workspace ? [['anthropic-workspace-id', workspace], ...custom] : custom
}
