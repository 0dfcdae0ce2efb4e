import { resolve, win32 } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { TaploopError } from 'taploop'
import type { Source } from '../types.ts'
import { redact, refuseCredentials } from './credentials.ts'
import { quoted } from './limits.ts'

const archive = /\.(tgz|tar\.gz|zip)$/i
/** A repository's page, which is also its git URL. */
export const hostedRepository =
  /^https:\/\/(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)(\/[\w.-]+){2}\/?$/

/** Reads what a user typed. `undefined` means that it is a name, for a marketplace to look up. */
export function parseSource(text: string, cwd: string): Source | undefined {
  if (/^\.\.?($|[\\/])/.test(text) || win32.isAbsolute(text)) return local(resolve(cwd, text))
  if (text.startsWith('npm:')) {
    const [, name, version] = /^npm:((?:@[\w.~-]+\/)?[\w.~-]+)(?:@([^:/\\]+))?$/.exec(text) ?? []
    if (!name) throw unreadable(text, 'Write npm:NAME or npm:NAME@RANGE.')
    return { type: 'npm', package: name, ...(version && { version }) }
  }
  const [, address = '', ref] = /^([^#]*)(?:#(.*))?$/s.exec(text) ?? []
  const git = (url: string): Source => ({ type: 'git', url, ...(ref && { ref }) })
  if (/^github:.*\//.test(address)) {
    const [, repository] = /^github:([\w-]+\/[\w.-]+?)(?:\.git)?$/.exec(address) ?? []
    if (!repository) throw unreadable(text, 'Write github:OWNER/REPOSITORY, and #REF if need be.')
    return git(`https://github.com/${repository}.git`)
  }
  // npm writes the short form of SSH behind a scheme.
  const short = /^(?:git\+ssh:\/\/(?=[^/]*:\D))?(\w[\w.-]*@\w[\w.-]*:[^@]+)$/.exec(address)?.[1]
  if (short) return git(short)
  if (!text.includes('://'))
    return archive.test(text) && !text.includes(':') ? local(resolve(cwd, text)) : undefined

  const url = address.replace(/^git\+/, '')
  const parsed = URL.parse(url)
  if (!parsed || !/^(https?|file|ssh|git):$/.test(parsed.protocol))
    throw unreadable(text, 'Use a valid https, http, ssh, git or file URL.')
  refuseCredentials(url)
  refuseCredentials(parsed.href)
  if (/^(git|ssh)|\.git\/?$/.test(address) || hostedRepository.test(url)) return git(url)
  if (parsed.protocol === 'file:' && !parsed.host) return local(fileURLToPath(url))
  if (archive.test(parsed.pathname)) return { type: 'archive', url }
  throw unreadable(text, "An archive's URL ends in .tgz or .zip. Put git+ before a repository's.")
}

function local(path: string): Source {
  if (archive.test(path)) return { type: 'archive', url: pathToFileURL(path).href }
  const [, repository, ref] = /^(.*[^\\/]\.git)(?:#(.+))?$/s.exec(path) ?? []
  if (!repository) return { type: 'folder', path }
  return { type: 'git', url: pathToFileURL(repository).href, ...(ref && { ref }) }
}

function unreadable(text: string, advice: string): TaploopError {
  // In a URL that does not parse, a password can hold any character.
  const shown = redact(text.replace(/^((?:(?!:\/\/).)*:\/\/).*@/s, '$1'))
  return new TaploopError('invalid_source', `${quoted(shown)} is not a source. ${advice}`)
}

/** A source in one line, for a person. */
export function describeSource(source: Source): string {
  return redact(sourceText(source)).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, ' ')
}

function sourceText(source: Source): string {
  const part = (before: string, text?: string): string => (text ? before + text : '')
  switch (source.type) {
    case 'folder':
      return source.path
    case 'archive':
      return source.url
    case 'npm':
      return `npm:${source.package}${part('@', source.version)}${part(' from ', source.registry)}`
    case 'git': {
      const { url, ref, sha, path } = source
      return url + part('#', ref) + part(' at ', sha?.slice(0, 12)) + part(', in ', path)
    }
    case 'inline':
      return "the marketplace's own entry"
  }
}
