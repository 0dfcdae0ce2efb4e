import { configurable, type Examined, type LayerContext, type Verdict } from 'taploop/kit'
import { byRuleOrGrant, isWeb, permissionLayer, siteOf } from 'taploop/kit/permissions'

/** The built-in judge of URLs: each scheme, host and port passes by a rule or its own grant. So does searching. */
export async function judgeWeb(
  operation: Examined<'web'>,
  context: LayerContext,
): Promise<Verdict> {
  if (operation.query !== undefined)
    return byRuleOrGrant(operation, context, {
      subject: 'a search engine',
      reason: 'No rule or grant allows searching the web.',
      rule: 'WebSearch',
    })
  const site = siteOf(operation.url)
  if (!site || !isWeb(site)) return { outcome: 'ask', warning: 'It is no http or https URL.' }

  const { protocol, host, port, hasUser } = site
  const address = port ? `${host}:${port}` : host
  const subject = `${protocol}//${address}`
  const verdict = await byRuleOrGrant(operation, context, {
    subject,
    reason: `No rule or grant allows ${subject}.`,
    // In a rule, a star would be a wildcard.
    rule: /^[\w.:[\]-]+$/.test(host) ? `WebFetch(domain:${address})` : undefined,
  })
  if (verdict.outcome === 'allow' || !hasUser) return verdict
  return { ...verdict, warning: `The URL leads to ${host}. What stands before its "@" is no host.` }
}

/** Asks before a new host is contacted, until that host is granted for the project. */
export const permissionWeb = configurable<Record<never, never>>({
  name: 'permission-web',
  create: () => permissionLayer({ name: 'permission-web', kind: 'web', judge: judgeWeb }),
})
