/**
 * The target that a cost grows no faster than the size. `figure` is the cost of one unit, and the
 * last two sizes are compared, since fixed costs flatter the first. The limit allows for noise.
 */
export function linear(text, figure, sizes) {
  const [small, large] = sizes.slice(-2)
  return {
    text: `${text} at ${large.toLocaleString('en')} ÷ at ${small.toLocaleString('en')}`,
    value: ({ own }) => own(figure, large) / own(figure, small),
    must: 1.25,
  }
}

/** What the checks of Taploop alone have in common. */
export const alone = { engines: ['taploop:anthropic'], samples: 1 }

/** The workloads that need more tools than `read`, which the plain loops lack. */
export const besidePi = { engines: ['taploop:anthropic', 'pi:anthropic'] }

/** The target that Taploop is `must` times cheaper than pi, and the aim of `aim` times. */
export const cheaperThanPi = (text, figure, size, must, aim) => ({
  text: `${text} ÷ pi's`,
  value: ({ own, peer }) => own(figure, size) / peer('pi', figure, size),
  must: Number((1 / must).toFixed(3)),
  aim: aim && Number((1 / aim).toFixed(3)),
})
