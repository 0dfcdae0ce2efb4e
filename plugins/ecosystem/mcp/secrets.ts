import type { Remote } from './types.ts'

/** Anything shorter is as likely a plain word. */
const leastLength = 8

/** What a remote server has been sent in confidence. Servers quote a key that they refuse. */
export class Secrets {
  readonly #values = new Set<string>()

  constructor({ url, headers, oauth }: Remote) {
    const query = new URL(url).searchParams.values()
    this.add([...Object.values(headers), ...query, oauth?.clientSecret])
  }

  /** Of `Bearer KEY`, it also takes the key alone. */
  add(values: Iterable<string | null | undefined>): void {
    for (const value of values)
      for (const each of value ? [value, value.replace(/^\w+ /, '')] : [])
        if (each.length >= leastLength) this.#values.add(each)
  }

  hide(text: string): string {
    return [...this.#values]
      .flatMap(value => [value, encodeURIComponent(value.toWellFormed())])
      .sort((a, b) => b.length - a.length)
      .reduce((rest, value) => rest.replaceAll(value, '[hidden]'), text)
  }
}
