import type { Agent } from 'taploop'
import type { RuleSource } from '../../../contracts/permissions.ts'
import type { ToolRegistry } from '../../../contracts/tools.ts'
import type { Places } from '../places.ts'
import { namesTool } from './match.ts'
import { isFamiliar, nearestTool, parseRule, type Rule, splitRules } from './parse.ts'
import { looksAbsolute } from './paths.ts'

/** The rules of one session. */
export class RuleBook {
  /** Replaced on every change, so a holder can tell whether its copy is current. */
  all: readonly Rule[] = []
  readonly #reviewed = new WeakSet<Rule>()
  /** Faults whose message is right only if the tool turns out to exist, with the outcome as given. */
  readonly #faults = new WeakMap<Rule, { message: string; outcome: Rule['outcome'] }>()
  /** For a rule that `repairStrays` has read as others: takes those away. */
  readonly #repairs = new WeakMap<Rule, () => void>()
  readonly #agent: Agent
  readonly #tools: ToolRegistry
  readonly #places: Places
  #relist: (() => void) | undefined

  constructor(agent: Agent, tools: ToolRegistry, places: Places) {
    this.#agent = agent
    this.#tools = tools
    this.#places = places
  }

  /** Reports each faulty rule, and returns a function that takes the rules away again. */
  add(source: RuleSource): () => void {
    const { anchor = this.#places.folder, origin } = source
    const added = (['deny', 'ask', 'allow'] as const).flatMap(outcome =>
      (source[outcome] ?? [])
        .map(String)
        .flatMap(splitRules)
        .flatMap(text => {
          const { rule, problem = this.#doubt(rule) } = parseRule(text, outcome, anchor)
          const message = `The ${outcome} rule "${text}"${origin ? ` in ${origin}` : ''}: ${problem}`
          if (problem && rule && !isFamiliar(rule.tool))
            this.#faults.set(rule, { message, outcome })
          else if (problem) this.#report(message)
          return rule ?? []
        }),
    )
    this.#set([...this.all, ...added])
    return () => {
      for (const rule of added) this.#repairs.get(rule)?.()
      this.#set(this.all.filter(rule => !added.includes(rule)))
    }
  }

  /**
   * A deny or ask rule such as `rm` or `git push` that names no tool was meant for a command or a
   * file, and `bash` or `Bsah` for `Bash`. This can be told only once the tools are registered.
   */
  repairStrays(): void {
    for (const rule of this.all.filter(each => !this.#reviewed.has(each))) {
      this.#reviewed.add(rule)
      const fault = this.#faults.get(rule)
      const { text, tool, outcome, anchor } = { ...rule, ...fault }
      const exists = isFamiliar(tool) || this.#tools.get(tool, this.#agent)
      const meant = outcome === 'allow' || exists ? [] : this.#meaningsOf(rule, fault !== undefined)
      if (meant.length > 0) {
        const read = meant.join(' and ')
        this.#report(`The ${outcome} rule "${text}" names no tool. It is read as ${read}.`)
        this.#repairs.set(rule, this.add({ [outcome]: meant, anchor }))
      } else if (fault) this.#report(fault.message)
    }
  }

  /** A sound rule with no familiar name near it may be for a tool that comes later. */
  #meaningsOf({ text, tool }: Rule, faulty: boolean): string[] {
    if (/^[a-z][^()]*$/.test(text)) {
      const capital = text.replace(/^./, first => first.toUpperCase())
      if (this.#tools.get(capital, this.#agent)) return [capital]
      return [`Bash(${text.replace(/ ?\*$/, '')} *)`, ...(/\s/.test(text) ? [] : [`Read(${text})`])]
    }
    const rest = text.trim().slice(tool.length)
    const near = nearestTool(tool)
    if (near) return [near + rest]
    return faulty && /^\(.+\)$/.test(rest) ? [`Bash${rest}`, `Read${rest}`] : []
  }

  #report(message: string): void {
    this.#agent.emit({ type: 'diagnostic', level: 'warning', code: 'invalid_rule', message })
  }

  #doubt(rule: Rule | undefined): string | undefined {
    if (!rule || !/^(Read|Edit)$/.test(rule.tool) || !looksAbsolute(rule, this.#places))
      return undefined
    const meanwhile = rule.outcome === 'allow' ? '' : ' Until then, it holds for both.'
    return `One "/" means ${rule.anchor}. For the root of the disk, start with "//".${meanwhile}`
  }

  #set(rules: readonly Rule[]): void {
    this.all = rules
    const whole = rules.filter(rule => rule.outcome === 'deny' && rule.specifier === undefined)
    const isDenied = (name: string): boolean => whole.some(rule => namesTool(rule, name))
    this.#relist?.()
    this.#relist = whole.length > 0 ? this.#tools.unlist(isDenied) : undefined
  }
}
