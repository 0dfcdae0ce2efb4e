import { type JsonObject, TaploopError } from 'taploop'
import type { Access, Command, CurrentModel } from 'taploop/kit'
import { type Actions, type ModelChange, noArguments } from 'taploop/kit'
import { efforts } from 'taploop/kit/models'
import type { Selection } from './selection.ts'

/** No provider, URL or header: a client must not be able to send a key elsewhere. */
const changeSchema: JsonObject = {
  type: 'object',
  properties: {
    name: { type: 'string', maxLength: 200 },
    model: { type: 'string' },
    effort: { enum: [...efforts, null] },
  },
  minProperties: 1,
  additionalProperties: false,
}

/** Another id spends the engine's key on a model that its host has not chosen. */
const accessOf = ({ model }: ModelChange): Access => (model === undefined ? 'use' : 'admin')

/** What a client can ask of `models`. */
export function modelActions(selection: Selection): Actions {
  return add => {
    add({
      name: 'model.list',
      description: 'List the configured models.',
      access: 'read',
      schema: noArguments,
      run: () => selection.configured,
    })
    add({
      name: 'model.get',
      description: 'Get the current model.',
      access: 'read',
      schema: noArguments,
      run: () => selection.current,
    })
    add<ModelChange>({
      name: 'model.set',
      description: 'Switch model or effort. An id in place of a configured name is `admin`.',
      access: accessOf,
      schema: changeSchema,
      run: change => selection.change(change),
    })
  }
}

/** `/model`. A word that is no configured name is an id at the current provider. */
export function modelCommand(selection: Selection): Command {
  return {
    name: 'model',
    description: 'Show the models, or switch to another model or effort.',
    access: args => (args === '' ? 'read' : accessOf(changeIn(args, selection))),
    argumentHint: '[name] [effort]',
    async run(args) {
      const { configured, current } = selection
      if (args.trim() === '') {
        const rows = configured.map(model => `  ${model.name}: ${inWords(model)}`)
        return [...(current ? [`Using ${inWords(current)}.`] : []), 'Configured:', ...rows].join(
          '\n',
        )
      }
      const change = changeIn(args, selection)
      const chosen = await selection.change(change)
      const caveat = change.model ? ' If it has no such model, /model lists the others.' : ''
      return `Now using ${inWords(chosen)}.${caveat}`
    },
  }
}

function changeIn(args: string, { configured }: Selection): ModelChange {
  const words = args.trim().split(/\s+/)
  const isName = configured.some(({ name }) => name === words[0])
  const last = isName && words.length === 1 ? undefined : words.at(-1)
  const effort = efforts.find(level => level === last)
  const [target, ...extra] = effort ? words.slice(0, -1) : words
  if (extra.length > 0)
    throw new TaploopError(
      'invalid_arguments',
      `Write /model [name] [effort], where effort is one of ${efforts.join(', ')}.`,
    )
  return { [isName ? 'name' : 'model']: target, effort }
}

function inWords({ provider, model, effort }: CurrentModel): string {
  return `${model} at ${provider}${effort ? `, with effort ${effort}` : ''}`
}
