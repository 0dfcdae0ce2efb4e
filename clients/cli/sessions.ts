import { messagesOf, textOf } from 'taploop'
import { forkSession, type SessionStore, type TranscriptEvent, transcriptOf } from 'taploop/plugins'
import { noticeOf } from '../common/conversation/notices.ts'
import { responseOf } from '../common/conversation/transcript.ts'
import { escapeControls, oneLine, wordsOf } from '../common/wording/index.ts'
import type { Command } from './setup/arguments.ts'
import { askStore } from './setup/load-plugins.ts'

/** Lists, shows, forks or deletes stored sessions. Needs no model. */
export async function sessions(command: Command): Promise<void> {
  await askStore({ plugin: command.flags.plugin }, process.env, store =>
    perform(command, store),
  ).finally(
    // A plugin that was loaded may have left a timer or a socket, which would keep this running.
    () => setTimeout(() => process.stdout.write('', () => process.exit()), 100).unref(),
  )
}

async function perform({ words, flags }: Command, store: SessionStore): Promise<void> {
  const [verb, id = '', copy] = words
  const print = (value: unknown, lines: readonly string[]): void => {
    for (const line of flags.output === 'json' ? [JSON.stringify(value)] : lines) console.log(line)
  }

  if (verb === 'delete') await store.delete(id)
  else if (verb === 'fork') {
    const sessionId = await forkSession(store, id, { id: copy })
    print({ sessionId }, [sessionId])
  } else if (verb === 'show') {
    const log = await store.read(id)
    print(messagesOf(log), transcriptOf(log).flatMap(linesOf).map(escapeControls))
  } else {
    const listed = await store.list()
    const rows = listed.map(({ id, updated, cwd = '', title }) =>
      [id, new Date(updated).toISOString(), oneLine(cwd), oneLine(title)].join('\t'),
    )
    print(listed, rows)
  }
}

/** What is printed of one of the transcript's events. */
function linesOf(event: TranscriptEvent): string[] {
  const quoted = (text: string): string => `\n${text.trim().replace(/^/gm, '> ')}\n`
  const [response, notice] = [responseOf(event), noticeOf(event)]
  const told = notice ? [`(${notice[1]})`] : []
  switch (event.type) {
    case 'input.delivered':
      return (event.contents ?? []).map(content => quoted(wordsOf(content)))
    case 'text.delta':
    case 'turn.ended':
      return [event.text.trim(), ...told].filter(Boolean)
    case 'shell.typed':
      return [quoted('(Your own command)')]
    case 'reply.withdrawn':
      return ['(That reply broke off, and does not count.)']
    case 'tool.ended': {
      const { agentId, call, result } = event
      const agent = agentId === 'main' ? '' : 'sub-agent: '
      // The reason for a denial comes late in its text.
      const outcome = oneLine(textOf(result), result.status === 'denied' ? 2000 : 100)
      return [
        oneLine(`• ${agent}${call.name} ${JSON.stringify(call.input)}`, 120),
        `  ${result.status}: ${outcome}`,
      ]
    }
    default:
      return response ? [quoted(response)] : told
  }
}
