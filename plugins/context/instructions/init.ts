import { appendNote, type Command } from 'taploop/kit'
import { setups } from './places.ts'

function request(file: string): string {
  return [
    `The user wants ${file}: the notes that an agent is given at the start of every session in this project.`,
    'First look at the README, the build and CI files, any notes for other agents, and enough code to be sure.',
    'Then write what a newcomer could not guess: the commands to build, lint and run one test, how the parts fit together, and the conventions and traps of this project.',
    'State only what you saw. Leave out general advice and lists of files, and stay under 100 lines.',
    'If the project has such a file already, correct and extend that one, and keep what people wrote in it.',
  ].join('\n')
}

/** `/init`. */
export const initCommand: Command = {
  name: 'init',
  description: "Have the agent write this project's instructions file.",
  access: 'use',
  argumentHint: '[what to cover]',
  replaceable: true,
  async run(args, agent) {
    const [file] = setups.of(agent).names
    if (!file) return 'No instructions file is read here: the option "names" is empty.'
    const content = [{ type: 'text', text: `/init ${args}`.trim(), literal: true }] as const
    await agent.append({ type: 'message', message: { role: 'user', content } })
    await appendNote(agent, 'init', request(file))
    return undefined
  },
}
