import { type ActiveAgent, type Content, TaploopError, textOf } from 'taploop'
import type { Access, Command, CommandCheck, CommandInfo, CommandsService } from 'taploop/kit'
import { accessFor, listedAccess } from 'taploop/kit'

const name = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:-]*$/u

/** A session's commands, by name. */
export class Registry implements CommandsService {
  readonly #firm = new Map<string, Command>()
  readonly #replaceable = new Map<string, Command>()
  #restrictions: readonly { check: CommandCheck; allows(access: Access): boolean }[] = []

  register(command: Command): () => void {
    const refuse = (problem: string): never => {
      throw new TaploopError('invalid_command', `The command "${command.name}" ${problem}`)
    }
    if (!name.test(command.name)) refuse('needs a name of letters, digits and "-", with no slash.')
    const own = command.replaceable ? this.#replaceable : this.#firm
    if (own.has(command.name)) refuse('is registered twice. Rename one.')
    own.set(command.name, command)
    return () => {
      if (own.get(command.name) === command) own.delete(command.name)
    }
  }

  get #commands(): ReadonlyMap<string, Command> {
    return new Map([...this.#replaceable, ...this.#firm])
  }

  restrict(check: CommandCheck, allows: (access: Access) => boolean = () => true): () => void {
    const restriction = { check, allows }
    this.#restrictions = [...this.#restrictions, restriction]
    return () => {
      this.#restrictions = this.#restrictions.filter(each => each !== restriction)
    }
  }

  /** What is no command is for the model, and so `use`. */
  accessOf(text: string): Access {
    const { word, args } = split(text)
    const [command] = this.#meantBy(word)
    return command ? accessFor(command.access, args) : 'use'
  }

  match(content: readonly Content[]): ((agent: ActiveAgent) => Promise<void>) | undefined {
    const [first, ...later] = content.filter(part => part.type === 'text')
    if (!first || first.literal) return undefined
    const { word, args } = split(textOf({ content }))
    const hasImage = content.some(part => part.type === 'image')
    // `/etc/hosts is wrong` and `/tmp is full` are for the model. A lone `/claer` is a slip.
    const isKnown = this.#meantBy(word).length > 0
    if (!isKnown && (!name.test(word) || args !== '' || hasImage)) return undefined

    return async agent => {
      const [command, ...others] = this.#meantBy(word)
      if (!command) throw new TaploopError('unknown_command', `There is no /${word}. See /help.`)
      if (others.length > 0) {
        const names = [command, ...others].map(each => `/${each.name}`).sort()
        const message = `/${word} could be ${names.join(' or ')}. Use the full name.`
        throw new TaploopError('ambiguous_command', message)
      }
      if (hasImage)
        throw new TaploopError('invalid_input', `/${word} takes no image. Send that by itself.`)
      if (command.noArguments && args !== '') {
        const message = `/${word} takes no arguments, and was not run. Send it alone, or put a word before it to talk to the model.`
        throw new TaploopError('invalid_input', message)
      }
      for (const { check } of this.#restrictions) {
        await check(command.name, accessFor(command.access, args), { args, agent })
        agent.signal.throwIfAborted()
      }
      const own = { ...first, text: first.text.slice(word.length + 1).trim() }
      const parts = [own, ...later].filter(part => part.text.trim() !== '')
      const before = agent.messages.at(-1)
      const text = await command.run(args, agent, parts)
      // A command that says and adds nothing must not set the model on an older message.
      if (text !== undefined || agent.messages.at(-1) === before)
        agent.end({ status: 'done', text: text ?? '' })
    }
  }

  /** The command of that name or, only if there is none, each that is named `prefix:word`. */
  #meantBy(word: string): Command[] {
    if (word === '') return []
    const exact = this.#firm.get(word) ?? this.#replaceable.get(word)
    if (exact) return [exact]
    const shortened = ({ name }: Command): string => name.slice(name.indexOf(':') + 1)
    return [...this.#commands.values()].filter(command => shortened(command) === word)
  }

  /** The commands that this session may run. */
  list(): CommandInfo[] {
    const allows = (access: Access): boolean =>
      this.#restrictions.every(each => each.allows(access))
    return [...this.#commands.values()]
      .map(command => {
        const { description, argumentHint } = (!allows('admin') && command.withoutAdmin) || command
        return {
          name: command.name,
          description,
          argumentHint,
          access: listedAccess(command.access),
        }
      })
      .filter(({ access }) => access === 'varies' || allows(access))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  get help(): string {
    const rows = this.list().map(({ name, argumentHint = '', description }) => ({
      usage: `/${name} ${argumentHint}`,
      description,
    }))
    const width = Math.max(...rows.map(({ usage }) => usage.length))
    return rows.map(({ usage, description }) => `${usage.padEnd(width)}  ${description}`).join('\n')
  }
}

function split(text: string): { readonly word: string; readonly args: string } {
  const [, word = '', rest = ''] = /^\/(\S+)(.*)$/s.exec(text) ?? []
  return { word, args: rest.trim() }
}
