// A target is `{ text, value, must, aim }`, where `must` and `aim` are upper limits on `value`.
// `value` is given `own(figure, case)` and `peer(name, figure, case)`, which give medians,
// and the `cases` that ran.
import { availableParallelism, cpus, loadavg, totalmem, type } from 'node:os'
import { manifestOf } from './install.mjs'

/** The hardware and versions. */
export function heading(engines, profile) {
  const versions = [...new Set(engines.flatMap(engine => engine.packages))]
    .map(manifestOf)
    .map(({ name, version }) => `${name} ${version}`)
  const machine = `${availableParallelism()} cores of ${cpus()[0].model.trim()}`
  return [
    `- Hardware: ${machine}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}; load ${show(loadavg()[0])} at the start`,
    `- Versions: ${[`Node ${process.versions.node}`, ...versions].join(', ')}`,
    '- Cells: the median, and after `·` its ratio to pi on the same protocol. 1 KB is 1,000 bytes.',
    ...(profile ? ["- The profiler was on, which inflates Taploop's figures."] : []),
    '',
  ].join('\n')
}

/** One workload's method and figures. `brief` leaves out each cell's least and most. */
export function tablesOf({ name, workload, rows, samples }, { brief = false } = {}) {
  const { about, caseTitle, columns, labelOf = size => size.toLocaleString('en') } = workload
  const cell = ({ engine, size, samples }, figure) => {
    const values = samples.map(sample => sample[figure])
    const spread = `(${show(Math.min(...values))}–${show(Math.max(...values))})`
    const ratio = median(values) / medianOf(rows, peerOf(engine, 'pi'), figure, size)
    const compared = engine.name !== 'pi' && Number.isFinite(ratio)
    return [
      show(median(values)),
      values.length > 1 && !brief && spread,
      compared && `· ${ratio.toFixed(2)}×`,
    ]
      .filter(Boolean)
      .join(' ')
  }
  const several = new Set(rows.map(row => row.engine)).size > 1
  const body = rows.map(row => [
    ...(caseTitle ? [labelOf(row.size)] : []),
    ...(several ? [row.engine.id] : []),
    ...Object.keys(columns).map(figure => cell(row, figure)),
  ])
  const head = [
    ...(caseTitle ? [caseTitle] : []),
    ...(several ? ['Engine'] : []),
    ...Object.values(columns),
  ]
  return `**\`${name}\`.** ${about} Samples: ${samples}.\n\n${table(head, body)}`
}

/** Whether each target is met. `brief` has only those against pi, and those that are missed. */
export function targetsOf(results, { brief = false } = {}) {
  const body = results.flatMap(({ name, workload, engines, cases, rows }) =>
    (workload.targets ?? []).flatMap(({ text, value, must, aim }) => {
      const values = engines
        .filter(engine => engine.name === 'taploop')
        .map(engine =>
          value({
            own: (...which) => medianOf(rows, other => other === engine, ...which),
            peer: (name, ...which) => medianOf(rows, peerOf(engine, name), ...which),
            cases,
          }),
        )
      const worst = Math.max(...values)
      if (brief && !text.endsWith("÷ pi's") && !(worst > must)) return []
      const verdicts = [must, aim].map(limit => verdict(worst, limit))
      return [[`\`${name}\``, text, values.map(show).join(' / '), ...verdicts]]
    }),
  )
  return body.length > 0 ? table(['Workload', 'Figure', 'Measured', 'Must reach', 'Aim'], body) : ''
}

function verdict(value, limit) {
  if (limit === undefined) return ''
  if (Number.isNaN(value)) return `≤ ${limit}: not measured`
  return `≤ ${limit}: ${value <= limit ? 'met' : '**missed**'}`
}

/** pi speaks every protocol, and is compared on the same one. The others speak only Messages. */
const peerOf = (engine, name) => other =>
  other.name === name && (name !== 'pi' || other.protocol === engine.protocol)

function medianOf(rows, matches, figure, size = '') {
  const row = rows.find(row => matches(row.engine) && row.size === size)
  return row ? median(row.samples.map(sample => sample[figure])) : Number.NaN
}

function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

function show(value) {
  if (Number.isNaN(value)) return '–'
  const digits =
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 }
  return value.toLocaleString('en', digits)
}

function table(head, body) {
  const line = cells => `| ${cells.join(' | ')} |\n`
  return `${line(head)}|${'---|'.repeat(head.length)}\n${body.map(line).join('')}`
}
