import { type JsonObject, TaploopError } from 'taploop'
import { type Command, head } from 'taploop/kit'
import { contentOf } from './output.ts'
import type { Peer } from './tools.ts'
import type { Listed } from './types.ts'

/** A server's prompt as a command. Words fill its arguments in order, and the last takes the rest. */
export function commandOf(server: Peer, listed: Listed, name: string): Command {
  const wanted = (listed.arguments ?? []) as readonly Listed[]
  const argumentHint = wanted
    .map(each => (each.required ? `<${each.name}>` : `[${each.name}]`))
    .join(' ')
  return {
    name,
    description: head(String(listed.description ?? listed.name).replace(/\s+/g, ' '), 200),
    access: 'use',
    ...(argumentHint ? { argumentHint } : { noArguments: true }),
    async run(args, agent) {
      const words = [...args.matchAll(/"([^"]*)"|\S+/g)]
      if (wanted.some((each, index) => each.required && !words[index]))
        throw new TaploopError('invalid_input', `Usage: /${name} ${argumentHint}`)
      const values = words.slice(0, wanted.length).map((word, index) => {
        const takesRest = index === wanted.length - 1 && words.length > wanted.length
        return [wanted[index]?.name, takesRest ? args.slice(word.index) : (word[1] ?? word[0])]
      })
      const params = { name: listed.name, arguments: Object.fromEntries(values) }
      const { messages } = await server.request('prompts/get', params, { signal: agent.signal })
      const blocks = ([messages ?? []].flat() as JsonObject[]).flatMap(each => each?.content ?? [])
      const content = await contentOf(blocks, agent)
      // With a source, a server's words are never taken for the person's own.
      await agent.append({ type: 'message', message: { role: 'user', content, source: name } })
      return undefined
    },
  }
}
