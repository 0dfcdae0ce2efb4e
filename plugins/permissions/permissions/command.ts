import { TaploopError } from 'taploop'
import { type Command, clip } from 'taploop/kit'
import { controls } from './actions.ts'

const argumentHint = '[revoke number]'

/** A subject may be a model's text, whose line break would pose as a further grant. */
const line = (text: string): string => clip(text, 300).replaceAll('\n', '\\n')

/** `/permissions`. */
export const permissionsCommand: Command = {
  name: 'permissions',
  description: 'Show the mode, rules and grants, or take a grant back.',
  access: args => (args === '' ? 'read' : 'use'),
  argumentHint,
  replaceable: true,
  async run(args, agent) {
    const { grants, modes, rules } = controls.of(agent)
    const listed = async (): Promise<string[]> => {
      const all = (await grants.list()).map(
        ({ kind, subject, scope }, at) => `  ${at + 1}. ${kind}: ${line(subject)} (this ${scope})`,
      )
      if (all.length === 0) return ['Grants: none']
      return ['Grants:', ...all, 'Take one back with /permissions revoke NUMBER.']
    }
    if (args === '') {
      const written = rules.all.map(
        ({ outcome, text, origin = 'your settings or options' }) =>
          `  ${outcome.padEnd(5)} ${line(text)} (from ${origin})`,
      )
      const heading = written.length > 0 ? 'Rules:' : 'Rules: none'
      return [`Mode: ${modes.current}`, heading, ...written, ...(await listed())].join('\n')
    }
    const [, number] = /^revoke\s+(\d{1,9})$/.exec(args) ?? []
    if (!number)
      throw new TaploopError(
        'invalid_input',
        `Nothing was changed. Use /permissions ${argumentHint}.`,
      )
    const grant = (await grants.list())[Number(number) - 1]
    if (!grant)
      throw new TaploopError('unknown_grant', `There is no grant ${number}. See /permissions.`)
    await grants.revoke(grant)
    return [`Revoked ${grant.kind}: ${line(grant.subject)}`, ...(await listed())].join('\n')
  },
}
