import { TaploopError } from 'taploop'
import { defineAction, objectSchema } from 'taploop/kit'
import { titleChars } from './rules.ts'

export const rename = defineAction({
  name: 'session.rename',
  description: 'Give the session the title that lists show.',
  access: 'use',
  schema: objectSchema({ title: { type: 'string', maxLength: 10_000 } }, 'title'),
  async run(args, agent) {
    const title = args.title.replace(/[\s\p{Cc}]+/gu, ' ').trim()
    if (title === '' || [...title].length > titleChars)
      throw new TaploopError('invalid_arguments', `A title needs 1 to ${titleChars} characters.`)
    await agent.append({ type: 'session.renamed', title })
  },
})
