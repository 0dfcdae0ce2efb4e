import { TaploopError, textOf } from 'taploop'
import type { Command } from 'taploop/kit'
import { treesOf } from './session.ts'

const usage = '[merge NAME | discard NAME]'

/** `/worktrees`. Only a person can throw unmerged work away. */
export const worktreesCommand: Command = {
  name: 'worktrees',
  description: "List sub-agents' work trees, or merge or discard one.",
  argumentHint: usage,
  access: args => (args.trim() === '' ? 'read' : 'use'),
  async run(args, agent) {
    const session = treesOf(agent)
    const [verb, name, ...rest] = args.match(/\S+/g) ?? []
    if (!verb) return session.use(trees => session.listing(trees, agent))
    if (!name || rest.length > 0 || (verb !== 'merge' && verb !== 'discard'))
      throw new TaploopError('invalid_arguments', `Usage: /worktrees ${usage}`)
    if (verb === 'merge') {
      const result = await agent.run({ name: 'Merge', input: { worktree: name } })
      if (result.status === 'ok') return textOf(result)
      throw new TaploopError('worktree_failed', textOf(result))
    }
    return session.use(async trees => {
      await session.idleTree(trees, name, agent)
      await trees.remove({ name })
      return `Discarded ${name}.`
    })
  },
}
