import { matchesKey, SelectList, visibleWidth } from '@earendil-works/pi-tui'
import { Field } from './field.ts'
import type { Screen, View } from './screen.ts'
import { bold, dim, listTheme } from './style.ts'
import { cut, inline } from './text.ts'

/** One row of a picker. */
export interface Option {
  readonly value: string
  readonly label: string
  readonly detail?: string
}

/** A list to choose from, which typing narrows. Esc chooses nothing. */
export class Picker implements View {
  readonly #title: string
  readonly #options: readonly Option[]
  readonly #done: (value: string | undefined) => void
  readonly #filter: Field
  #selected: string | undefined

  constructor(
    screen: Screen,
    title: string,
    options: readonly Option[],
    done: (value: string | undefined) => void,
    selected?: string,
  ) {
    this.#title = title
    this.#options = options.map(({ value, label, detail = '' }) => ({
      value,
      label: inline(label),
      detail: inline(detail),
    }))
    this.#done = done
    this.#filter = new Field(screen)
    this.#selected = selected
  }

  render(width: number, height: number): string[] {
    const [rule = '', input = ''] = this.#filter.rows(width, 'Type to filter', true)
    const list = this.#list(width, height)
    const rows = list.getSelectedItem() ? list.render(width) : [dim('  Nothing matches.')]
    const keys = dim(cut('  ↑↓ move · Enter chooses · Esc cancels', width))
    return ['', rule, cut(`  ${bold(this.#title)}`, width), input, ...rows, rule, keys]
  }

  press(key: string): void {
    const list = this.#list(80, 24)
    const chosen = list.getSelectedItem()
    if (matchesKey(key, 'escape') || matchesKey(key, 'ctrl+c')) this.#done(undefined)
    else if (matchesKey(key, 'enter')) {
      if (chosen) this.#done(chosen.value)
    } else if (matchesKey(key, 'up') || matchesKey(key, 'down')) {
      list.handleInput(key)
      this.#selected = list.getSelectedItem()?.value
    } else {
      this.#filter.handleInput(key)
      this.#selected = undefined
    }
  }

  #list(width: number, height: number): SelectList {
    const words = this.#filter.getText().toLowerCase().split(/\s+/)
    const items = this.#options
      .filter(({ label }) => words.every(word => label.toLowerCase().includes(word)))
      .map(({ value, label, detail }) => ({ value, label, description: detail }))
    const details = items.reduce(
      (most, item) => Math.max(most, visibleWidth(item.description ?? '')),
      11,
    )
    const list = new SelectList(items, Math.max(1, Math.min(10, height - 7)), listTheme, {
      minPrimaryColumnWidth: 8,
      maxPrimaryColumnWidth: Math.max(20, width - details - 4),
      truncatePrimary: ({ text, maxWidth }) => cut(text, maxWidth),
    })
    list.setSelectedIndex(items.findIndex(({ value }) => value === this.#selected))
    return list
  }
}
