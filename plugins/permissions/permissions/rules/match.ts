import type { ActiveAgent, Call } from 'taploop'
import type { AllowRule, Examined, Operation, Outcome, Ruling } from 'taploop/kit'
import { matchesWildcard } from 'taploop/kit'
import type { SimpleCommand } from 'taploop/kit/permissions'
import { matchesDomain, siteOf } from 'taploop/kit/permissions'
import type { Places } from '../places.ts'
import { allows, matchesCommand, mightRefuse, refuses } from './commands.ts'
import { plainText } from './lookalikes.ts'
import type { Rule } from './parse.ts'
import {
  areUnmoved,
  type Links,
  type PathMatcher,
  type Placed,
  pathMatcher,
  place,
} from './paths.ts'
import { readingsOf } from './readings.ts'

/** The name under which rules cover a kind of operation, whichever tool performs it. */
const families = { read: 'Read', edit: 'Edit', shell: 'Bash', skill: 'Skill', web: 'WebFetch' }

type PathKind = 'read' | 'edit'
type PathMatchers = Record<Outcome, PathMatcher>

/** Whether a rule's name covers a tool. `mcp__server` covers all of that server's. */
export function namesTool({ tool, outcome }: Rule, name: string): boolean {
  const covers = (pattern: string, text: string): boolean =>
    matchesWildcard(pattern, text) || pattern === /^(mcp__.+?)__/.exec(text)?.[1]
  if (covers(tool, name)) return true
  if (outcome === 'allow' || !/^mcp__|\*/i.test(tool)) return false
  // A hash tells apart MCP tools whose cleaned names are the same. A refusal covers them all.
  const spellings = [name, name.replace(/-[\da-f]{8}$/, '')]
  return spellings.some(each => covers(tool.toLowerCase(), each.toLowerCase()))
}

/** A deny or ask rule, as a ruling. */
export function rulingBy(rule: Rule, operation?: Examined): Ruling {
  const { outcome, text, origin } = rule
  const where = origin ? ` in ${origin}` : ''
  const reason = `The rule ${text}${where} ${outcome === 'deny' ? 'denies it' : 'asks about it'}.`
  return { outcome, by: 'rule', name: text, reason, ...(operation && { operation }) }
}

const latest = new WeakMap<ActiveAgent, { rules: readonly Rule[]; links: Links; compiled: Rules }>()

/** A session's rules, compiled by the links as they are at one moment. */
export class Rules {
  readonly #allowing: readonly Rule[]
  /** Deny rules come first, so the first that matches is the strictest. */
  readonly #refusing: readonly Rule[]
  readonly #placed: readonly Placed[]
  readonly #places: Places
  readonly #paths: Partial<Record<PathKind, PathMatchers>> = {}

  private constructor(rules: readonly Rule[], placed: readonly Placed[], places: Places) {
    const having = (outcome: Outcome): Rule[] => rules.filter(rule => rule.outcome === outcome)
    this.#allowing = having('allow')
    this.#refusing = [...having('deny'), ...having('ask')]
    this.#placed = placed
    this.#places = places
  }

  /** The last ones of a turn serve again, unless a rule or a link that one names has changed. */
  static async compile(rules: readonly Rule[], places: Places, agent: ActiveAgent): Promise<Rules> {
    const last = latest.get(agent)
    const isSame = last?.rules === rules && last.compiled.#places === places
    if (isSame && (await areUnmoved(last.links, places))) return last.compiled
    const ofPaths = rules.filter(rule => coversPaths(rule, 'read') || coversPaths(rule, 'edit'))
    const links: Links = new Map()
    const compiled = new Rules(rules, await place(ofPaths, places, links), places)
    latest.set(agent, { rules, links, compiled })
    return compiled
  }

  /** The strictest rule against a call as a whole: by its tool's name, or a parameter. */
  againstCall({ name, input }: Call): Rule | undefined {
    return this.#refusing.find(rule => {
      const { tool, specifier } = rule
      if (!namesTool(rule, name)) return false
      if (specifier === undefined) return true
      const agentType = String(input.subagent_type).toLowerCase()
      return readingsOf(rule).some(reading => {
        if (tool === 'Agent' && matchesWildcard(reading.toLowerCase(), agentType)) return true
        const [, key = '', value = ''] = /^(\w+):(.*)$/s.exec(reading) ?? []
        // `Bash(timeout:*)` is about the command of that name.
        if (!Object.hasOwn(input, key) || (tool === 'Bash' && value === '*')) return false
        const given = String(input[key])
        return matchesWildcard(value, given) || matchesWildcard(value.trim(), plainText(given))
      })
    })
  }

  /** The strictest rule against an operation. For a shell line, see also `againstCommand`. */
  against(operation: Examined): Rule | undefined {
    const general = this.#refusing.find(rule => covers(rule, operation))
    if (general?.outcome === 'deny' || !('realPath' in operation)) return general
    const { deny, ask } = this.#pathsOf(operation.kind)
    return deny(operation) ?? general ?? ask(operation)
  }

  againstCommand(command: SimpleCommand): Rule | undefined {
    return this.#aboutCommands(specifier => refuses(specifier, command))
  }

  /** A rule that may turn out to be against a command with unknown words. */
  perhapsAgainstCommand(command: SimpleCommand): Rule | undefined {
    return this.#aboutCommands(specifier => mightRefuse(specifier, command))
  }

  /** A rule that may turn out to be against an unknown path. */
  perhapsAgainstPath(kind: PathKind): Rule | undefined {
    return this.#refusing.find(rule => rule.tool === families[kind] || coversPaths(rule, kind))
  }

  /** The paths that deny and ask rules name, up to their first wildcard. */
  refusedPaths(): string[] {
    const refusing = this.#placed.filter(({ rule }) => rule.outcome !== 'allow')
    return refusing.flatMap(({ reaches }) => reaches.flatMap(({ folder }) => folder ?? []))
  }

  /** The folders that deny and ask rules on edits name with all that is in them. */
  uneditableFolders(): string[] {
    return this.#placed
      .filter(({ rule }) => rule.outcome !== 'allow' && rule.tool === families.edit)
      .flatMap(({ reaches }) => reaches.filter(({ pattern = '' }) => /^(\/\*+)+$/.test(pattern)))
      .flatMap(({ folder }) => folder ?? [])
  }

  /** The allow rule that is just this tool's name. */
  allowingTool(name: string): AllowRule | undefined {
    return allowRule(this.#allowing.find(rule => !rule.specifier && namesTool(rule, name)))
  }

  allowing(operation: Examined): AllowRule | undefined {
    const byPath =
      'realPath' in operation ? this.#pathsOf(operation.kind).allow(operation) : undefined
    return allowRule(byPath ?? this.#allowing.find(rule => covers(rule, operation)))
  }

  allowingCommand(command: SimpleCommand): AllowRule | undefined {
    const fits = ({ tool, specifier }: Rule): boolean =>
      tool === 'Bash' && (specifier === undefined || allows(specifier, command))
    return allowRule(this.#allowing.find(fits))
  }

  #pathsOf(kind: PathKind): PathMatchers {
    const matcher = (outcome: Outcome): PathMatcher => {
      const fits = ({ rule }: Placed): boolean =>
        rule.outcome === outcome && coversPaths(rule, kind)
      return pathMatcher(this.#placed.filter(fits), this.#places)
    }
    this.#paths[kind] ??= { deny: matcher('deny'), ask: matcher('ask'), allow: matcher('allow') }
    return this.#paths[kind]
  }

  #aboutCommands(test: (specifier: string) => boolean): Rule | undefined {
    return this.#refusing.find(rule => rule.tool === 'Bash' && readingsOf(rule).some(test))
  }
}

function allowRule(rule: Rule | undefined): AllowRule | undefined {
  return rule && { text: rule.text, bare: rule.specifier === undefined }
}

/** What may not be read may not be edited either. */
function coversPaths({ tool, specifier, outcome }: Rule, kind: PathKind): boolean {
  if (specifier === undefined) return false
  return tool === families[kind] || (tool === 'Read' && outcome === 'deny')
}

/** Matches everything but path patterns and single commands. */
function covers(rule: Rule, operation: Operation): boolean {
  const { tool, specifier, outcome } = rule
  if (operation.kind === 'mcp')
    return specifier === undefined && namesTool(rule, `mcp__${operation.server}__${operation.tool}`)
  if (operation.kind === 'web' && operation.query !== undefined)
    return tool === 'WebSearch' && specifier === undefined
  if (tool !== families[operation.kind]) return false
  if (specifier === undefined) return true
  return readingsOf(rule).some(reading => specifies(reading, outcome, operation))
}

function specifies(specifier: string, outcome: Outcome, operation: Operation): boolean {
  switch (operation.kind) {
    case 'shell':
      // Only to refuse, as `curl * | sh` does.
      return outcome !== 'allow' && matchesCommand(specifier, operation.command.trim())
    case 'skill': {
      // Any bundle can take a short name, so that may refuse and never allow.
      if (outcome === 'allow') return matchesCommand(specifier, operation.name)
      const wanted = specifier.replace(/^\//, '').toLowerCase()
      const names = [operation.name, operation.name.replace(/^[^:]*:/, '')]
      return names.some(name => matchesCommand(wanted, name.toLowerCase()))
    }
    case 'web': {
      const site = siteOf(operation.url)
      return site ? matchesDomain(specifier, site) : outcome !== 'allow'
    }
    default:
      return false
  }
}
