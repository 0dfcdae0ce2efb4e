import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { heapFlags } from '../harness/probes.mjs'
import { alone } from '../harness/scaling.mjs'
import { readQuestions } from '../recall/questions.mjs'
import { draftsOf, resumed } from '../recall/replay.mjs'

export default {
  ...alone,
  about:
    'Searches by words in a log of 100 MB: the recordings over and over, with a new word in each line so that no passage repeats. A search is a whole turn with one call.',
  needsRecordings: true,
  flags: heapFlags,
  columns: {
    firstS: 'First search, s',
    medianMs: 'Later searches, median ms',
    mostMs: 'Slowest ms',
    heldMs: 'Longest hold of the event loop, ms',
    mb: 'Memory, MB',
  },
  targets: [{ text: 'slowest search, ms', value: ({ own }) => own('mostMs'), must: 200 }],

  async measure({ recordings, home, project, timed, retained }) {
    const { monitorEventLoopDelay } = await import('node:perf_hooks')
    const { search, close } = await resumed(copies(recordings, 100e6), { home, project })
    const before = await retained()
    const delay = monitorEventLoopDelay({ resolution: 1 })
    delay.enable()
    const first = await timed(() => search('theme'), 'index')
    const times = []
    for (const { question } of readQuestions('tuning', recordings))
      times.push((await timed(() => search(question))).wallMs)
    delay.disable()
    const mb = ((await retained()).total - before.total) / 1e6
    await close()
    times.sort((a, b) => a - b)
    const [medianMs, mostMs] = [times[times.length >> 1], times.at(-1)]
    return { firstS: first.wallMs / 1000, medianMs, mostMs, heldMs: delay.max / 1e6, mb }
  },
}

function* copies(recordings, bytes) {
  const names = readdirSync(recordings).filter(name => name.endsWith('.jsonl'))
  for (let [copy, size] = [0, 0]; size < bytes; copy++) {
    const drafts = draftsOf(join(recordings, names[copy % names.length]), `_${copy}`)
    const json = JSON.stringify(drafts, (key, value) =>
      /^(text|content|new_string|old_string)$/.test(key) && typeof value === 'string'
        ? value.replace(/(?<=\S)$/gm, ` c${copy}`)
        : value,
    )
    size += Buffer.byteLength(json)
    yield JSON.parse(json)
  }
}
