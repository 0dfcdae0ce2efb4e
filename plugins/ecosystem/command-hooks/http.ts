import { type JsonObject, messageOf, type SessionContext } from 'taploop'
import {
  openRoute,
  proxyFor,
  readUpTo,
  Settings,
  sendOnce,
  sessionProxy,
  Workspace,
} from 'taploop/kit'
import { variable } from './handler.ts'
import type { Exit } from './process.ts'
import type { HttpProgram } from './types.ts'

const maxBytes = 4_000_000

/** Posts the input, and gives the answer as a program's output. It follows no redirect. */
export async function post(
  { use, optional }: SessionContext,
  hook: HttpProgram,
  input: JsonObject,
  signal: AbortSignal,
): Promise<Exit> {
  const [workspace, settings] = [use(Workspace), optional(Settings)]
  const lists = (settings?.files ?? []).map(({ values }) => values.httpHookAllowedEnvVars)
  const env = { ...workspace.env, ...settings?.env }
  const fill = (_whole: string, braced?: string, name = braced ?? ''): string =>
    [hook.allowedEnvVars, ...lists].every(list => list?.includes(name) ?? true)
      ? (env[name] ?? '')
      : ''
  const headers = Object.entries(hook.headers)
    .filter(([name]) => !/^(content-length|transfer-encoding)$/i.test(name))
    .map(([name, value]) => [name, value.replace(variable, fill)])

  const url = new URL(hook.url)
  const proxy = proxyFor(url.href, sessionProxy(optional))
  const route = await openRoute(url, { proxy, signal })
  try {
    const answer = await sendOnce(route, {
      ...{ url, method: 'POST', signal, body: [Buffer.from(JSON.stringify(input))] },
      headers: { 'content-type': 'application/json', ...Object.fromEntries(headers) },
    }).catch(error => {
      throw new Error(`its server could not be reached: ${error?.code ?? messageOf(error)}`)
    })
    const { statusCode = 0 } = answer
    if (statusCode < 200 || statusCode > 299) throw new Error(`it answered HTTP ${statusCode}`)
    const body = await readUpTo(answer, maxBytes)
    if (!body) throw new Error('its answer is over 4 MB')
    return { code: 0, stdout: new TextDecoder().decode(body).trim(), stderr: '' }
  } finally {
    route.agent.destroy()
  }
}
