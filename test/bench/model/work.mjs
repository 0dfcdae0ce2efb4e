// The work that every engine is given. Measured processes import this too, so it stays small.
const { mkdirSync, writeFileSync } = process.getBuiltinModule('node:fs')

export const deltasPerReply = 20

/** A window so large that nothing compacts. */
export const model = { id: 'bench', apiKey: 'dummy', contextWindow: 1e9, maxTokens: 4096 }

export const baseUrlOf = ({ url, protocol }) => (protocol === 'anthropic' ? url : `${url}/v1`)

/** That model in Taploop's settings. */
export const mainModel = job => ({
  provider: job.protocol,
  model: model.id,
  baseUrl: baseUrlOf(job),
  apiKey: model.apiKey,
  contextWindow: model.contextWindow,
  maxOutputTokens: model.maxTokens,
  // Free input is never masked, so Taploop sends what its peers send.
  price: { input: 0, output: 0 },
})

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1))

export const taskOf = (steps, script = 'read') => `Bench task: ${script}, ${steps} steps.`

export const deltasOf = step => times(deltasPerReply, word => `w${step}.${word} `)

/** 2 KB that no other step's file has, so that no engine can leave a repeat out. */
export const linesOf = step =>
  times(32, line => `File ${step}, line ${line}:`.padEnd(63, '_the_quick_brown_fox'))

export function writeSkill(project, number) {
  const folder = `${project}/.taploop/skills/skill-${number}`
  const head = `---\nname: skill-${number}\ndescription: Use it for job ${number}.\n---\n`
  mkdirSync(folder, { recursive: true })
  writeFileSync(`${folder}/SKILL.md`, head + linesOf(number).join('\n'))
}

export function writeFiles(folder, steps) {
  mkdirSync(folder, { recursive: true })
  for (let step = 1; step <= steps; step++)
    writeFileSync(`${folder}/file-${step}.txt`, `${linesOf(step).join('\n')}\n`)
}
