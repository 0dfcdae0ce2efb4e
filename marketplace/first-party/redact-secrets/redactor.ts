import type { SecretFinding } from 'taploop/plugins'
import { findAll } from './find.ts'

/** How each placeholder starts. */
export const mark = '[REDACTED-SECRET'

/** A secret of only these characters can be no command, no code, and no end of a quote. */
const plain = /^[\w+/=.:~-]+$/

/** Puts placeholders in place of the secrets in a text. */
export class Redactor {
  /** The secrets that are known by their exact text. */
  readonly values: readonly string[]
  readonly #allowed: ReadonlySet<string>

  constructor(values: readonly string[], allowed: readonly string[]) {
    this.values = values
    this.#allowed = new Set(allowed)
  }

  /** The secrets in a text, in order, with those that overlap joined. */
  find(text: string): SecretFinding[] {
    return joined(this.#findEach(text))
  }

  /** `before` is what leads up to the text, such as the name that it is given. */
  text(text: string, before = ''): string {
    return replaced(before + text, this.#findEach(before + text), before.length)
  }

  /**
   * For what the model wrote to be run. A person may be asked about it, so what could be code stays
   * in sight, however much it looks like a secret.
   */
  typed(text: string, before = ''): string {
    const whole = before + text
    const found = this.#findEach(whole).filter(finding => isInert(finding, whole))
    return replaced(whole, found, before.length)
  }

  /** A diff to approve. Its added lines are `typed`, but for the secrets that the file has now. */
  diff(diff: string): string {
    const found = this.#findEach(diff)
    const added = [...diff.matchAll(/(?<![^\n])\+[^\n]*/g)]
    let line = 0
    const ofFile = found.filter(({ start }) => {
      while ((added[line]?.index ?? diff.length) + (added[line]?.[0].length ?? 0) <= start) line++
      return start < (added[line]?.index ?? diff.length)
    })
    const secrets = new Map(ofFile.map(({ kind, start, end }) => [diff.slice(start, end), kind]))
    const repeated = [...secrets].flatMap(([secret, kind]) => placesOf(secret, diff, kind))
    const inert = found.filter(finding => isInert(finding, diff))
    return replaced(diff, [...ofFile, ...repeated, ...inert].sort(byStart), 0)
  }

  #findEach(text: string): SecretFinding[] {
    return [...findAll(text), ...this.values.flatMap(value => placesOf(value, text, 'value'))]
      .filter(({ start, end }) => !this.#allowed.has(text.slice(start, end)))
      .sort(byStart)
  }
}

const byStart = (a: SecretFinding, b: SecretFinding): number => a.start - b.start

function isInert({ kind, start, end }: SecretFinding, text: string): boolean {
  return kind === 'value' || plain.test(text.slice(start, end))
}

function joined(found: readonly SecretFinding[]): SecretFinding[] {
  const all: SecretFinding[] = []
  for (const next of found) {
    const last = all.at(-1)
    if (!last || next.start >= last.end) all.push(next)
    else all[all.length - 1] = { ...last, end: Math.max(last.end, next.end) }
  }
  return all
}

/** The text from `from` on, with a placeholder for each finding. */
function replaced(text: string, found: readonly SecretFinding[], from: number): string {
  let redacted = ''
  let at = from
  for (const { kind, start, end } of joined(found)) {
    if (end <= from) continue
    redacted += `${text.slice(at, start)}${mark}:${kind}]`
    at = end
  }
  return redacted + text.slice(at)
}

function placesOf(value: string, text: string, kind: string): SecretFinding[] {
  const found: SecretFinding[] = []
  for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + value.length))
    found.push({ kind, start: at, end: at + value.length })
  return found
}
