// One cluster serves all of these, since starting it is much of their time.
import { afterAll, beforeAll, beforeEach, describe } from 'vitest'
import { failureTests } from './failures.ts'
import { neighbourTests } from './neighbours.ts'
import { protocolTests } from './protocol.ts'
import { raceTests } from './races.ts'
import { spendingTests } from './spending.ts'
import { startWorld } from './world.ts'

const world = {}
const closers = []

beforeAll(async () => void Object.assign(world, await startWorld(closers)), 600_000)
afterAll(async () => {
  for (const close of closers.toReversed()) await close()
})
beforeEach(({ onTestFailed }) =>
  onTestFailed(() => {
    for (const { log } of world.cluster.daemons)
      console.error(log.filter(({ level }) => level !== 'info').slice(-2))
    for (const { id, type, after, events } of world.waits)
      console.error(`${id} waits for ${type}, and had: ${events.slice(after).map(e => e.type)}`)
  }),
)

describe('a cluster', { concurrent: true, timeout: 120_000 }, () => protocolTests(world))
describe('a cluster with a bill', { timeout: 120_000 }, () => spendingTests(world))
describe('a cluster in a race', { timeout: 120_000 }, () => raceTests(world))
describe('a cluster with a noisy tenant', { timeout: 150_000 }, () => neighbourTests(world))
describe('a cluster under failures', { timeout: 120_000 }, () => failureTests(world))
