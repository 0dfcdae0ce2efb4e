// A workload is one file in workloads/, whose default export has:
//   about      What is measured, for the report.
//   engines    Names of the engines that run it. Default: all.
//   cases      Sizes or variants, and `caseTitle`, the heading of their column. Default: one.
//   labelOf    A case's words in that column. Default: the case itself.
//   samples    Default: 3.
//   columns    The figures to show, each with its heading.
//   targets    See report.mjs.
//   scripts    What the model can be asked to call, besides `read`. See model/conversations.mjs.
//   flags      For Node, in the measured process.
//   needsRecordings  It runs only with `--recordings`, whose first folder it gets as
//              `recordings`, and all as `recordingSets`. `cases` may be a function of those.
//   prepare    Fills the project folder, once for each case.
//   measure    Runs in a fresh process, with the tools of worker.mjs, and returns the figures.
//   sample     Runs in this process, and returns the figures, or nothing if the case does not
//              apply to the engine. Default: those of `run()`, which runs `measure`.
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { runProcess } from './process.mjs'

/** Takes a workload's samples, with the engines interleaved, and gives a row for each pairing. */
export async function runWorkload(
  { name, workload, engines, cases, samples, recordings, recordingSets },
  profile,
) {
  // Outside this repository, whose files an engine would otherwise take for the project's.
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'taploop-bench-')))
  const clear = () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 })
  process.once('exit', clear)
  const folder = (...names) => {
    mkdirSync(join(scratch, ...names), { recursive: true })
    return join(scratch, ...names)
  }
  if (profile) mkdirSync(profile, { recursive: true })
  const rows = cases.flatMap(size => engines.map(engine => ({ size, engine, samples: [] })))

  async function take({ size, engine }, round) {
    const label = [name, size, engine.id.replace(':', '-'), round].filter(Boolean).join('-')
    const job = {
      workload: name,
      size,
      engine,
      recordings,
      recordingSets,
      project: folder(`project-${size}`),
    }
    job.home = folder(label)
    job.profile = profile && engine.name === 'taploop' ? join(profile, label) : undefined
    // One temporary folder for all, so that a compile cache there is warm, as it is for a user.
    const run = options =>
      runProcess({
        ...job,
        tmp: folder('tmp'),
        scripts: workload.scripts,
        flags: workload.flags,
        ...options,
      })
    try {
      const figures = workload.sample
        ? await workload.sample({ ...job, round, run })
        : (await run()).figures
      if (figures) console.error(label, JSON.stringify(figures, rounded))
      return figures
    } catch (cause) {
      throw new Error(`The sample ${label} failed, so its figures mean nothing.`, { cause })
    } finally {
      rmSync(job.home, { recursive: true, force: true })
    }
  }

  for (const size of cases) await workload.prepare?.({ project: folder(`project-${size}`), size })
  for (let round = 1; round <= samples; round++) {
    for (const row of round % 2 ? rows : rows.toReversed()) {
      const figures = await take(row, round)
      if (figures) row.samples.push(figures)
    }
  }
  process.off('exit', clear)
  clear()
  return rows.filter(row => row.samples.length > 0)
}

const rounded = (_key, value) => (typeof value === 'number' ? Number(value.toPrecision(4)) : value)
