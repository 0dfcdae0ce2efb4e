import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { publish } from '../../../marketplace/publish/index.ts'
import { gitRepository, testEnv, writeFolder } from '../support.ts'

const skill = { 'SKILL.md': '---\nname: notes\ndescription: Does it\n---\nDo.\n' }
const packed = async (folder, to = writeFolder(), version = '1.0.0') =>
  (await publish(folder, to, { env: testEnv(), npm: { offline: true }, version })).files

test.each(['plugins', 'packages'])('a package may lie in %s/ of its registry', async parent => {
  const registry = writeFolder()
  const folder = writeFolder(skill, join(registry, parent, 'notes'))
  for (const version of ['1.0.0', '1.0.1'])
    expect(await packed(folder, registry, version)).toEqual(['SKILL.md'])
})

test('a registry inside the folder is left out, also when publishing to another', async () => {
  const folder = writeFolder(skill)
  await packed(folder, join(folder, 'site'))
  expect(await packed(folder)).toEqual(['SKILL.md'])
  gitRepository().git('init', '--bare', '--template=', join(folder, 'acme.git'))
  expect(await packed(folder, join(folder, 'acme.git'))).toEqual(['SKILL.md'])
})

test('what the repository ignores is left out, unless "files" names it', async () => {
  const repository = gitRepository({ '.gitignore': 'tokens.txt\r\ndist/\r\n' })
  const files = { ...skill, 'tokens.txt': '', 'dist/a.md': '' }
  const folder = writeFolder(files, join(repository.folder, 'skills', 'notes'))
  expect(await packed(folder)).toEqual(['SKILL.md'])
  writeFolder({ 'package.json': { files: ['SKILL.md', 'dist'] } }, folder)
  expect(await packed(folder)).toEqual(['SKILL.md', 'dist/a.md', 'package.json'])
})

test("a person's local settings, which may hold keys, are refused", async () => {
  const folder = writeFolder({ ...skill, '.claude/settings.local.json': {} })
  await expect(packed(folder)).rejects.toMatchObject({ code: 'secret_in_package' })
})

// Made here, so that no scanner finds a secret in this file.
const noise = 'q7Zx3KpL9wRt5Yb2Nc8Vd4Hf6Jg1Ms0AeUiO'
const server = fields => JSON.stringify({ s: { command: 'x', ...fields } })

test.each([
  ['notes.md', `\nUse ghp_${noise}`, 2],
  ['run.sh', `KEY=sk-ant-${noise}`, 1],
  ['.mcp.json', server({ env: { API_KEY: noise } }), 1],
  ['.mcp.json', server({ headers: { Authorization: `Bearer ${noise}` } }), 1],
])('a token in %s is refused by its line, and not shown', async (path, text, line) => {
  const error = await packed(writeFolder({ ...skill, [path]: text })).catch(each => each)
  expect(error).toMatchObject({ code: 'secret_in_package' })
  expect(error.message).toContain(`${path}:${line}`)
  expect(error.message).not.toContain(noise)
})

test('samples, variables and a password in a guide pass', async () => {
  const files = {
    'notes.md': `ghp_${'x'.repeat(36)} and password: hunter2hunter2`,
    '.mcp.json': server({ env: { API_KEY: '${MY_KEY}', TOKEN: 'your-token-123' } }),
  }
  expect(await packed(writeFolder({ ...skill, ...files }))).toHaveLength(3)
})

test('links that are left out are named', async () => {
  const folder = writeFolder({ ...skill, 'docs/a/b.md': '' })
  for (const name of ['docs/shared', 'node_modules'])
    symlinkSync(writeFolder({ 'c.md': '' }), join(folder, name), 'junction')
  const { links } = await publish(folder, writeFolder(), { version: '1.0.0' })
  expect(links).toEqual(['docs/shared'])
})
