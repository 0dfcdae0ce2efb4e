import { folded, slashed } from './paths.ts'

const secretNames = [
  /\.env([.-].*|rc)?/,
  /.+\.env/,
  /id_(rsa|dsa|ecdsa|ed25519)([_-][^.]*)?/,
  /.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate)/,
  /[._]netrc|\.(pgpass|pypirc|htpasswd|git-credentials|dev\.vars)/,
  /\.?credentials\.json|service[-_]account.*\.json/,
]
const secretName = new RegExp(`^(${secretNames.map(name => name.source).join('|')})$`, 's')
const secretPlace = /\/(\.ssh\/|\.gnupg\/|\.aws\/|\.kube\/config$|\.docker\/config\.json$)/
/** Templates and public keys, which are made to be shared. */
const shared = /(^|[._-])(example|sample|template|dist|defaults)(\.env)?$|\.pub$/

/** Whether a file's path says that it holds keys or passwords. */
export function isSecret(path: string): boolean {
  const whole = slashed(folded(path))
  const name = whole.slice(whole.lastIndexOf('/') + 1)
  return (secretName.test(name) || secretPlace.test(whole)) && !shared.test(name)
}

const settingsFile =
  /\/(\.(npmrc|yarnrc(\.yml)?|gitconfig|gitmodules)|pip\.conf|\.git\/(.*\/)?config(\.worktree)?)$/

/** Whether a file is one of the settings files that only sometimes hold a password. */
export function mayHoldPassword(path: string): boolean {
  return settingsFile.test(slashed(folded(path)))
}

/** A long name in a URL is a token. A value that names a variable holds nothing itself. */
const password =
  /:\/\/([^\s/@:]*:(?!\$\{)[^\s/@]+|[\w-]{20,})@|(_auth|authToken|authIdent|password|extraheader)"?[\s=:]+["']?(?!\$\{)[^\s"'=:]/i

/** Whether the settings of git or a package manager hold a password or token. */
export function holdsPassword(settings: string): boolean {
  return password.test(settings)
}

const processEntry = /^\/(proc\/(self|thread-self|\d+|kcore)|dev\/(fd|std(in|out|err)|k?mem))(\/|$)/

/** Whether a path shows a process's variables, arguments, memory or open files. */
export function isOfProcess(path: string): boolean {
  return processEntry.test(path)
}
