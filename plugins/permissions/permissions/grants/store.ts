import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { type JsonObject, messageOf, TaploopError } from 'taploop'
import { decodeText, type Grant, type GrantStore, Layers, schemaProblem } from 'taploop/kit'
import { readIfPresent, replaceFile, withFileLock } from 'taploop/kit/workspace'

/** The JSON Schema of a grant. */
export const grantSchema: JsonObject = {
  type: 'object',
  properties: {
    kind: { enum: Object.keys(Layers) },
    subject: { type: 'string', minLength: 1 },
    scope: { enum: ['session', 'project'] },
  },
  required: ['kind', 'subject', 'scope'],
  additionalProperties: false,
}

const version = 1
const fileSchema: JsonObject = {
  type: 'object',
  properties: {
    version: { enum: [version] },
    project: { type: 'string' },
    grants: { type: 'array', items: grantSchema },
  },
  required: ['version', 'grants'],
}

/** Grants that end with the engine. */
export function grantsInMemory(): GrantStore {
  const byProject = new Map<string, readonly Grant[]>()
  return {
    read: async project => byProject.get(project) ?? [],
    update: async (project, change) => {
      byProject.set(project, change(byProject.get(project) ?? []))
    },
  }
}

/** One file for each project, read afresh each time so that a revocation anywhere holds at once. */
export function grantsInFiles(home: string): GrantStore {
  const folder = join(home, 'grants')
  const fileOf = (project: string): string => join(folder, nameOf(project))
  return {
    read: async project => (await read(fileOf(project))).grants,
    update: (project, change) =>
      withFileLock(fileOf(project), async signal => {
        const grants = change((await read(fileOf(project))).grants)
        const text = `${JSON.stringify({ version, project, grants }, null, 2)}\n`
        await replaceFile(fileOf(project), text, { mode: 0o600, signal })
      }),
  }
}

/** The grants that are in force in the files of `home`, by project. Rejects if any cannot be read. */
export async function grantsIn(home: string): Promise<Map<string, readonly Grant[]>> {
  const folder = join(home, 'grants')
  const all = new Map<string, readonly Grant[]>()
  for (const name of existsSync(folder) ? await readdir(folder) : []) {
    if (!/^[0-9a-f]{32}\.json$/.test(name)) continue
    const { project = '', grants } = await read(join(folder, name))
    if (name === nameOf(project)) all.set(project, grants)
  }
  return all
}

function nameOf(project: string): string {
  return `${createHash('sha256').update(project).digest('hex').slice(0, 32)}.json`
}

async function read(file: string): Promise<{ project?: string; grants: readonly Grant[] }> {
  try {
    const bytes = await readIfPresent(file)
    if (!bytes) return { grants: [] }
    const stored = JSON.parse(decodeText(bytes, 'it'))
    const problem = schemaProblem(fileSchema, stored)
    if (problem) throw new Error(problem)
    return stored
  } catch (cause) {
    throw new TaploopError(
      'grants_unreadable',
      `The grants in ${file} cannot be read (${messageOf(cause)}), so none of them applies. ` +
        'Repair or delete the file.',
      { cause },
    )
  }
}
