import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { createEngine } from 'taploop'
import { onTestFinished } from 'vitest'
import { tempPrefix } from './temp-prefix.ts'

/** A folder holding these files (path to text or bytes), removed when the test ends. */
export function tempFolder(files = {}) {
  const folder = realpathSync(mkdtempSync(tempPrefix()))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), content)
  }
  return folder
}

/** An engine that is closed when the test ends. */
export async function testEngine(plugins, options = {}) {
  const engine = await createEngine({ plugins, ...options })
  onTestFinished(() => engine.close())
  return engine
}

/** A session on an engine of its own. */
export async function testSession(plugins, sessionOptions = {}) {
  return (await testEngine(plugins)).openSession(sessionOptions)
}

/** A plugin that only taps hooks. */
export function tapping(name, apply) {
  return { name, apply: context => apply(context.hooks, context) }
}

/** A promise with its `resolve`. */
export function deferred() {
  let resolve
  const promise = new Promise(done => {
    resolve = done
  })
  return { promise, resolve }
}

export const never = () => new Promise(() => {})

/** The smallest store: it loads from a list, and records to it. */
export function arrayStore(entries) {
  return tapping('store', hooks => {
    hooks.open.tap({ name: 'store', stage: 'first' }, log => log.load(structuredClone(entries)))
    hooks.record.tap('store', async entry => {
      await null
      entries.push(entry)
    })
  })
}
