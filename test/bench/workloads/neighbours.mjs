import { alone } from '../harness/scaling.mjs'
import { aboutRow, rowNames, runRow } from '../neighbours/harness.mjs'

/** The target for each of these rows. */
export const targetsOf = names =>
  names.map(name => ({
    text: `ms of a quiet tenant's worst request, ${name}`,
    value: ({ own }) => own('requestMs', name),
    must: 250,
  }))

export default {
  ...alone,
  about: [
    'One tenant does its worst on `taploop serve`, with the default settings and a heap of 1 GB.',
    'Meanwhile a quiet tenant calls an action every 25 ms, and takes a short turn every 100 ms.',
  ].join(' '),
  caseTitle: 'The noisy tenant',
  cases: rowNames,
  labelOf: aboutRow,
  samples: 1,
  columns: {
    requestMs: "Quiet tenant's worst request, ms",
    turnMs: 'Its worst whole turn, ms',
    peakMb: 'Peak MB',
  },
  targets: targetsOf(rowNames),
  sample: ({ size, home }) => runRow(size, home),
}
