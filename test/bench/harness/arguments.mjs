import { readdirSync } from 'node:fs'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { engines, isNamed } from '../engines/index.mjs'

const folder = new URL('../workloads/', import.meta.url)
const names = readdirSync(folder).map(file => file.replace(/\.mjs$/, ''))

const usage = `Usage: npm run bench -- [WORKLOAD…] [options]

  --engines A,B   Engines, each with all its protocols or as NAME:PROTOCOL
  --cases A,B     Only these cases, such as 500 or cli
  --samples N     Samples of each case. Default: the workload's own number
  --profile DIR   Writes CPU profiles and heap snapshots of Taploop's samples
  --recordings DIR  Recorded sessions of pi or Claude Code. The workload questions takes several
  --write         Puts the figures of a whole run into docs/operations/performance.md

Workloads: ${names.join(', ')}
Engines: ${engines.map(engine => engine.id).join(', ')}`

/** What to run: for each chosen workload its engines, cases and number of samples. */
export async function readArguments(args) {
  const text = { type: 'string' }
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      engines: text,
      cases: text,
      samples: text,
      profile: text,
      recordings: { ...text, multiple: true },
      write: { type: 'boolean' },
      help: { type: 'boolean' },
    },
  })
  if (values.help) throw new Error(usage)
  if (!/^[1-9]\d*$/.test(values.samples ?? '1')) refuse('--samples takes a whole number from 1.')
  const [chosenEngines, chosenCases] = [values.engines?.split(','), values.cases?.split(',')]
  for (const name of positionals) if (!names.includes(name)) refuse(`No workload is named ${name}.`)
  for (const name of chosenEngines ?? [])
    if (!engines.some(engine => isNamed(engine, [name]))) refuse(`No engine is named ${name}.`)
  const isPart = positionals.length > 0 || values.engines || values.cases || values.samples
  if (values.write && (isPart || values.profile || !values.recordings))
    refuse('--write takes a whole run: give it --recordings, and nothing else.')

  const recordingSets = values.recordings?.map(path => resolve(path))
  const plans = []
  for (const name of positionals.length > 0 ? positionals : names) {
    const { default: workload } = await import(new URL(`${name}.mjs`, folder))
    if (workload.needsRecordings && !values.recordings) {
      if (positionals.length > 0) refuse(`The workload ${name} needs --recordings.`)
      console.error(`The workload ${name} is left out, since it needs --recordings.`)
      continue
    }
    const { cases = [''] } = workload
    plans.push({
      name,
      workload,
      recordings: recordingSets?.[0],
      recordingSets,
      engines: engines.filter(e => isNamed(e, workload.engines) && isNamed(e, chosenEngines)),
      cases: (Array.isArray(cases) ? cases : cases(recordingSets)).filter(
        size => chosenCases?.includes(`${size}`) ?? true,
      ),
      samples: Number(values.samples ?? workload.samples ?? 3),
    })
  }
  const runnable = plans.filter(plan => plan.engines.length > 0 && plan.cases.length > 0)
  const empty = plans.find(plan => !runnable.includes(plan))
  if (runnable.length === 0 || (empty && positionals.length > 0))
    refuse(`The workload ${empty.name} has none of those engines or cases.`)
  // Workloads that every engine runs come first.
  const alone = plan => Number(plan.workload.engines !== undefined)
  return {
    plans: runnable.sort((a, b) => alone(a) - alone(b)),
    profile: values.profile && resolve(values.profile),
    write: values.write,
  }
}

function refuse(reason) {
  throw new Error(`${reason}\n\n${usage}`)
}
