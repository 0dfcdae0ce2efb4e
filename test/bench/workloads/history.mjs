import { alone } from '../harness/scaling.mjs'
import turns from './turns.mjs'

export default {
  ...turns,
  ...alone,
  about: '`turns`, taken further. The floor shows what it costs to send the growing history.',
  engines: [...alone.engines, 'floor'],
  cases: [600, 6000],
  targets: [
    {
      text: "CPU a turn above the floor's, at 6,000 ÷ at 600",
      value({ own, peer }) {
        const above = size => own('cpuMs', size) - peer('floor', 'cpuMs', size)
        return above(6000) / above(600)
      },
      must: 1.25,
    },
  ],
}
