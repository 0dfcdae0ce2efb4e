import type { ModelFacts, ModelSettings, Price } from 'taploop/kit'
import { knownModels, protocolOf, vendorOf } from 'taploop/kit/models'

/** Bedrock's id for Claude: perhaps in an ARN, and with a geography and a version. */
const atBedrock = /^(?:arn:[^/]+\/)?(?:([a-z-]+)\.)?anthropic\.(claude-[\w-]+?)(?:-v\d+)?(?::\w+)*$/
/** What a cloud charges for keeping requests in one region or geography. */
const regionalRate = 1.1

/** What is known of a model at its maker's or in a cloud. Elsewhere it may have another size. */
export function knownFacts(settings: ModelSettings): ModelFacts | undefined {
  const { model, region = 'global' } = settings
  const [, geography, claude] = atBedrock.exec(model) ?? []
  const vendor = claude ? 'anthropic' : protocolOf(vendorOf(settings))
  const id = (claude ?? model).replace(/[-@](\d{8}|default|latest)$/, '')
  const rows = new Map(Object.entries(knownModels[vendor] ?? {}))
  const facts = rows.get(model) ?? rows.get(id)
  if (!facts?.price || (claude ? geography : region) === 'global') return facts
  // GovCloud has prices of its own.
  const isGovernment = /^(arn:aws-)?us-gov/.test(model) || region.startsWith('us-gov')
  return { ...facts, price: isGovernment ? undefined : regional(facts.price) }
}

function regional({ above, ...rates }: Price): Price {
  const dearer = Object.entries(rates).map(([name, rate]) => [
    name,
    name === 'tokens' ? rate : Number((rate * regionalRate).toPrecision(12)),
  ])
  return { ...Object.fromEntries(dearer), ...(above && { above: regional(above) }) }
}
