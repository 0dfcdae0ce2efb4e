import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { TaploopError } from 'taploop'
import { findSecrets } from 'taploop/plugins'

const secretNames = [
  /(^|\/)\.env(rc|\.[^/]*)?$|\.env$/i,
  /(^|\/)id_(rsa|dsa|ecdsa|ed25519)(_sk)?$/,
  /(^|\/)([._]netrc|\.git-credentials|\.pypirc|\.pgpass|\.credentials\.json)$/,
  /(^|\/)(\.aws\/credentials|\.docker\/config\.json|\.kube\/config)$/,
  /(^|\/)\.(claude|taploop)\/settings\.local\.json$/,
  /\.(p12|pfx|jks|keystore|ppk)$/i,
]
const sample = /[.-](example|sample|template|dist)(\.env)?$/i

/** A heading with a key under it, also inside a JSON string. Text about keys has only the first. */
const privateKey =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,80}(?:[A-Za-z0-9+/]{40}|Proc-Type:|Version:|Comment:)/

/** The files in which a bundle gives its servers and hooks their variables and headers. */
const settings = /(^|\/)(\.mcp|plugin|hooks)\.json$/
/** Code, tests and guides are full of harmless values of these kinds. */
const commonKinds = ['authorization', 'credential', 'jwt', 'password']

/** The line of the first token. A sample, such as `ghp_xxxx…` or `…EXAMPLEKEY`, is none. */
function lineOfToken(text: string, path: string): number | undefined {
  const token = findSecrets(text).find(({ kind, start, end }) => {
    const value = text.slice(start, end)
    const isSample = /example|your|abcdef|(.)\1{5}/i.test(value)
    return !isSample && (settings.test(path) || !commonKinds.includes(kind))
  })
  return token && text.slice(0, token.start).split('\n').length
}

/** Refuses files that look like secrets, since what is published cannot be taken back. */
export async function checkNoSecrets(folder: string, files: readonly string[]): Promise<void> {
  const found: string[] = []
  for (const path of files) {
    const named = secretNames.some(pattern => pattern.test(path)) && !sample.test(path)
    const text = await readFile(join(folder, path), 'latin1')
    const line = lineOfToken(text, path)
    if (named || privateKey.test(text)) found.push(path)
    else if (line) found.push(`${path}:${line}`)
  }
  if (found.length === 0) return
  throw new TaploopError(
    'secret_in_package',
    `These files look like secrets, or hold one: ${found.slice(0, 10).join(', ')}. Nothing was published. ` +
      'Take the secrets out, or leave the files out with .npmignore or with "files" in package.json.',
  )
}
