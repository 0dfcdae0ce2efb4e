import { basename, dirname, relative, sep } from 'node:path'
import { type JsonObject, messageOf } from 'taploop'
import { isObject } from 'taploop/kit'
import {
  descriptionIn,
  fieldIn,
  hooksIn,
  hostSource,
  listIn,
  mcpEntriesIn,
  parseMarkdown,
  Stamps,
  textIn,
  walk,
} from 'taploop/kit/ecosystem'
import { localFiles } from 'taploop/kit/workspace'
import { kindOf } from './folders.ts'
import { readBundle, type Settings } from './manifest.ts'

/** A skill, a command or an agent of a bundle. */
export interface SurveyedFile {
  readonly name: string
  readonly description: string
  /** `metadata.version` of its front matter. */
  readonly version?: string
  /** The rules that it asks to have approved in advance. */
  readonly allowed: readonly string[]
  /** Its text holds shell commands, which go through the gate when it is used. */
  readonly shell: boolean
}

/** What a bundle would add to a session. */
export interface BundleSurvey {
  readonly name: string
  readonly skills: readonly SurveyedFile[]
  readonly commands: readonly SurveyedFile[]
  readonly agents: readonly SurveyedFile[]
  /** Each handler, with the event that runs it. */
  readonly hooks: readonly { readonly event: string; readonly handler: JsonObject }[]
  readonly servers: readonly { readonly name: string; readonly entry: JsonObject }[]
  readonly languageServers: BundleSurvey['servers']
  /** The names in its `bin/`. */
  readonly programs: readonly string[]
  /** Files that would be skipped, each with its reason. */
  readonly skipped: readonly string[]
  /** Its files and keys that Taploop has no use for. */
  readonly unused: readonly string[]
}

/** Reads a folder as the loader would, and runs nothing. `undefined` means that it is code. */
export async function surveyBundle(folder: string): Promise<BundleSurvey | undefined> {
  const files = localFiles('/', {})
  if ((await kindOf(files, folder)) !== 'bundle') return undefined
  const bundle = await readBundle(files, folder, new Stamps())
  const skipped: string[] = []

  async function read(kind: 'skills' | 'commands' | 'agents'): Promise<SurveyedFile[]> {
    const meant = kind === 'skills' ? /^skill\.md$/i : /^(?!readme\.md$).+\.md$/i
    const found: SurveyedFile[] = []
    for (const root of bundle[kind]) {
      for (const path of (await walk(root, hostSource)).files) {
        if (!meant.test(basename(path))) continue
        await surveyFile(kind, root, path).then(
          file => found.push(file),
          error => skipped.push(`${relative(bundle.root, path)}: ${messageOf(error)}`),
        )
      }
    }
    return found
  }

  return {
    name: bundle.name,
    skills: await read('skills'),
    commands: await read('commands'),
    agents: await read('agents'),
    hooks: bundle.hooks
      .flatMap(({ value }) => hooksIn(value))
      .flatMap(({ event = '', handler, problem }) => (problem ? [] : { event, handler })),
    servers: serversIn(bundle.servers, mcpEntriesIn),
    languageServers: serversIn(bundle.languageServers, file =>
      Object.entries(isObject(file.lspServers) ? file.lspServers : file),
    ),
    programs: bundle.bin ? (await files.list(bundle.bin)).sort() : [],
    skipped,
    unused: bundle.unused,
  }
}

function serversIn(
  files: readonly Settings[],
  entriesIn: (file: JsonObject) => [string, unknown][],
): BundleSurvey['servers'] {
  return files
    .flatMap(({ value }) => entriesIn(value))
    .flatMap(([name, given]) =>
      [given]
        .flat()
        .filter(isObject)
        .map(entry => ({ name, entry: entry as JsonObject })),
    )
}

async function surveyFile(kind: string, root: string, path: string): Promise<SurveyedFile> {
  const file = await parseMarkdown((await hostSource.read(path)).bytes)
  const stem = (relative(root, path) || basename(path)).slice(0, -3).replaceAll(sep, ':')
  const unnamed = kind === 'skills' ? basename(dirname(path)) : stem
  const metadata = fieldIn(file, 'metadata')
  return {
    name: (kind !== 'commands' && textIn(file, 'name')) || unnamed,
    description: descriptionIn(file),
    // From the text, since YAML would make 1.10 into 1.1.
    version: metadata?.raw.match(/\bversion["']?:\s*["']?([\w.+-]+)/)?.[1],
    allowed: listIn(file, 'allowed-tools') ?? [],
    shell: /(^|\s)!`|^[^\S\r\n\u2028\u2029]*(```+|~~~+)\s*!/m.test(file.body),
  }
}
