// Reads the stages, and puts the default plugins' taps in their order.
import { keyOf, nodesOf, sources } from './sources.mjs'

/** The `name` and `doc` of each stage, earliest first. */
export function documentedStages() {
  const source = sources.get('kernel/stages.ts')
  const [{ properties }] = nodesOf(source.statements, 'ObjectExpression')
  return properties.map(node => ({ name: keyOf(node), doc: source.docOf(node) }))
}

/** For each hook, the plugins that tap it at each stage. A stage with no name stays a number. */
export function tapOrder(taps, stages) {
  const hooks = new Map()
  for (const { hook, stage, plugin } of taps) {
    const name = Object.keys(stages).find(each => stages[each] === stage) ?? stage
    const byStage = hooks.get(hook) ?? new Map()
    hooks.set(hook, byStage.set(name, (byStage.get(name) ?? new Set()).add(plugin)))
  }
  return hooks
}
