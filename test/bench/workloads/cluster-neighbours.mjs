import { clusterRowNames, runRow } from '../neighbours/harness.mjs'
import neighbours, { targetsOf } from './neighbours.mjs'

export default {
  ...neighbours,
  about: 'As `neighbours`, with both tenants on one API node and one worker of a cluster.',
  cases: clusterRowNames,
  targets: targetsOf(clusterRowNames),

  async sample({ size, home }) {
    const { startCluster } = await import('../../live/cluster/cluster.ts')
    const cluster = await startCluster()
    return runRow(size, home, cluster).finally(cluster.close)
  },
}
