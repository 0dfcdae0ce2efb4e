import { matchesKey } from '@earendil-works/pi-tui'
import { Field } from './field.ts'
import type { Screen } from './screen.ts'
import { accent, bold, dim, plain } from './style.ts'
import { hang } from './text.ts'

/** One answer on offer. Its texts are already safe. */
export interface Choice {
  readonly key: string
  readonly label: string
  readonly detail?: string
}

/** The keys of the choices that a person made, or else their own words. */
export type Reply = { readonly keys: readonly string[]; readonly text?: string }

const spelled: Readonly<Record<string, string>> = { yes: 'y', no: 'n', always: 'a' }

/**
 * Choices above a field. A choice is made by its key or the arrows, and takes Enter. None is made
 * beforehand, so no stray key or word can answer, and neither can Enter alone.
 */
export class Menu {
  readonly field: Field
  choices: readonly Choice[]
  readonly #isMultiple: boolean

  constructor(screen: Screen, choices: readonly Choice[], isMultiple = false) {
    this.field = new Field(screen)
    this.choices = choices
    this.#isMultiple = isMultiple
  }

  /** The choices that a text names, if it is nothing else. */
  keysIn(text: string): string[] {
    const words = text
      .toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean)
    const keys = [...new Set(words.map(word => spelled[word] ?? word))]
    const areKnown = keys.every(key => this.choices.some(choice => choice.key === key))
    return areKnown && (this.#isMultiple || keys.length === 1) ? keys : []
  }

  /** Gives the reply, once a key has completed one. */
  press(key: string): Reply | undefined {
    const text = this.field.getExpandedText().trim()
    const keys = this.keysIn(text)
    const step = matchesKey(key, 'down') ? 1 : matchesKey(key, 'up') ? -1 : 0
    if (step !== 0 && (text === '' || keys.length > 0)) this.#move(keys, step)
    else if (!matchesKey(key, 'enter') || this.field.isAfterBackslash) this.field.handleInput(key)
    else if (text !== '') return keys.length > 0 ? { keys } : { keys, text }
    return undefined
  }

  rows(width: number, isActive: boolean): string[] {
    const chosen = this.keysIn(this.field.getText())
    return this.choices.flatMap(({ key, label, detail }) => {
      const isChosen = chosen.includes(key)
      const style = isChosen ? accent : isActive ? plain : dim
      const mark = `${isChosen ? accent('→') : ' '} ${style(bold(key))}  `
      return [
        ...hang(mark, label, width, style),
        ...(detail ? hang('     ', detail, width, dim) : []),
      ]
    })
  }

  /** Arrows change the last choice, and after a space or a comma they add one. */
  #move(keys: readonly string[], step: number): void {
    const adds = this.#isMultiple && /[\s,]$/.test(this.field.getText())
    const kept = adds ? keys : keys.slice(0, -1)
    const free = this.choices.map(({ key }) => key).filter(key => !kept.includes(key))
    const now = free.indexOf(keys.at(-1) ?? '')
    const next = free.at(now < 0 ? Math.min(step, 0) : (now + step) % free.length)
    if (next) this.field.setText([...kept, next].join(' '))
  }
}
