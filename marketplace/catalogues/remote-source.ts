import { isAbsolute, posix } from 'node:path'
import { pathToFileURL } from 'node:url'
import semver from 'semver'
import type { JsonObject } from 'taploop'
import { namePattern } from '../names.ts'
import type { Release, Source } from '../types.ts'
import { githubUrl, plainUrl, repoPattern, scpForm, webUrl } from './address.ts'
import { validated } from './listed.ts'
import type { Origin } from './origin.ts'

interface Given {
  readonly source: 'github' | 'url' | 'git' | 'git-subdir' | 'npm' | 'archive' | 'command'
  readonly repo?: string
  readonly url?: string
  readonly path?: string
  readonly ref?: string
  readonly sha?: string
  readonly package?: string
  readonly version?: string
  readonly registry?: string
  readonly sha256?: string
}

const text = { type: 'string' }
const schema = {
  required: ['source'],
  properties: {
    source: { enum: ['github', 'url', 'git', 'git-subdir', 'npm', 'archive', 'command'] },
    ...{ url: text, path: text, version: text, registry: text },
    repo: { ...text, pattern: `^${repoPattern}$` },
    ref: { ...text, pattern: '^\\w[^\\s:]*$' },
    sha: { ...text, pattern: '^[0-9a-fA-F]{40}([0-9a-fA-F]{24})?$' },
    package: { ...text, pattern: namePattern },
    sha256: { ...text, pattern: '^[0-9a-fA-F]{64}$' },
  },
}

/** Reads a `marketplace.json` source that lies outside its catalogue. */
export function remoteRelease(value: JsonObject, origin: Origin): Release {
  const given = validated<Given>(schema, value)
  const needed = (key: 'repo' | 'url' | 'package'): string =>
    given[key] ?? refuse(`Its ${given.source} source needs "${key}".`)
  switch (given.source) {
    case 'command':
      return refuse('Its source is a command to run, and Taploop runs none to fetch a package.')
    case 'npm':
      return { source: npmSource(needed('package'), given) }
    case 'archive': {
      const url = allowedUrl(needed('url'), /^https?:$/, origin)
      const hash = given.sha256 && Buffer.from(given.sha256, 'hex').toString('base64')
      return { source: { type: 'archive', url }, ...(hash && { integrity: `sha256-${hash}` }) }
    }
    default:
      return {
        source: gitSource(needed(given.source === 'github' ? 'repo' : 'url'), given, origin),
      }
  }
}

/** npm would also take a path or a URL for a version. */
function npmSource(name: string, { version, registry }: Given): Source {
  const isTag = /^[A-Za-z][\w.-]*$/.test(version ?? '') && !/\.(tgz|tar|gz)$/i.test(version ?? '')
  if (version && !isTag && !semver.validRange(version))
    refuse('The "version" of its npm source must be a version, a range or a tag.')
  return {
    ...{ type: 'npm', package: name },
    ...(version && { version }),
    ...(registry && { registry: webUrl(registry) }),
  }
}

function gitSource(place: string, { ref, sha, path = '' }: Given, origin: Origin): Source {
  const folder = posix.normalize(path).replace(/^\.\/?$|\/$/, '')
  if (/^(\/|\.\.(\/|$))|[\\:]/.test(folder)) refuse('Its "path" leads out of the repository.')
  const isShort = new RegExp(`^${repoPattern}$`).test(place)
  const full = isShort ? githubUrl(place) : place
  const url = scpForm.test(full) ? full : allowedUrl(full, /^(https?|ssh|git):$/, origin)
  return {
    ...{ type: 'git', url },
    ...(ref && { ref }),
    ...(sha && { sha: sha.toLowerCase() }),
    ...(folder && { path: folder }),
  }
}

function allowedUrl(place: string, protocols: RegExp, origin: Origin): string {
  const full = isAbsolute(place) ? pathToFileURL(place).href : place
  if (!URL.canParse(full)) refuse('Its "url" is not a valid URL.')
  const { href, protocol } = plainUrl(full)
  if (protocol === 'file:' && origin.type !== 'folder')
    refuse('It names a path on this machine, which only a catalogue in a folder may do.')
  if (protocol !== 'file:' && !protocols.test(protocol)) refuse(`${protocol} is not supported.`)
  return href
}

function refuse(reason: string): never {
  throw new Error(reason)
}
