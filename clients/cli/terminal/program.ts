import { createRequire } from 'node:module'
import { homedir } from 'node:os'
import { sep } from 'node:path'
import { matchesKey, ProcessTerminal } from '@earendil-works/pi-tui'
import type { Engine, Session } from 'taploop'
import type { SessionSummary } from 'taploop/plugins'
import { Chat, type Host } from './chat.ts'
import { sessionOptions } from './commands.ts'
import { History } from './history.ts'
import { Picker } from './picker.ts'
import { Screen } from './screen.ts'
import { accent, bold, dim } from './style.ts'
import { takeOver } from './takeover.ts'
import { hang, inline } from './text.ts'

/** What the interface starts with. */
export interface Start {
  readonly engine: Engine
  readonly home: string
  readonly cwd: string
  readonly trusted: boolean
  /** For each later session, since the folder's configuration may have changed meanwhile. */
  stillTrusted(): Promise<boolean>
  sessions(): Promise<readonly SessionSummary[]>
  /** The session to open, unless the person is to pick one. */
  readonly id: string | undefined
  readonly picks: boolean
  readonly prompt: string
  /** Applies the flags to a session that has been resumed. */
  resumed(session: Session): Promise<void>
}

function banner(cwd: string, note: string, width: number): string[] {
  const { version } = createRequire(import.meta.url)('taploop/package.json')
  const folder = (cwd + sep).startsWith(homedir() + sep) ? `~${cwd.slice(homedir().length)}` : cwd
  return [
    '',
    ...hang(
      accent('↻ '),
      `${bold('Taploop')} ${dim(`${version} · ${inline(folder)}${note}`)}`,
      width,
    ),
  ]
}

/** Runs the interface until the person leaves, and gives the exit code. */
export async function runInterface(start: Start): Promise<number> {
  const { engine, cwd, sessions } = start
  const screen = new Screen(new ProcessTerminal())
  let quit = (_code: number): void => {}
  const ended = new Promise<number>(resolve => {
    quit = resolve
  })
  let chat: Chat | undefined

  async function replace(id?: string): Promise<void> {
    const trusted = start.trusted && (!chat || (await start.stillTrusted()))
    const replacing = chat?.session.id
    const session = await engine.openSession({ id, cwd, interactive: true, trusted, replacing })
    const note = session.messages.length > 0 ? ' · resumed' : chat ? ' · new session' : ''
    chat?.close()
    screen.print(banner(cwd, note, screen.width))
    chat = new Chat(session, host)
    if (id) await start.resumed(session)
  }

  /** What is typed meanwhile is kept for the session that is in front afterwards. */
  async function open(id?: string, prompt = ''): Promise<void> {
    const typed: string[] = []
    screen.show({
      render: () => ['', dim('  Opening the session…')],
      press: key => (matchesKey(key, 'ctrl+c') ? quit(130) : typed.push(key)),
    })
    try {
      await replace(id)
      if (prompt) chat?.submit([{ type: 'text', text: prompt }])
    } finally {
      screen.show(chat)
      for (const key of typed) chat?.press(key)
    }
  }

  async function begin(): Promise<void> {
    const options = start.picks ? sessionOptions(await sessions()) : undefined
    const id = options
      ? await new Promise<string | undefined>(done =>
          screen.show(new Picker(screen, 'Resume a session', options, done)),
        )
      : start.id
    return options && !id ? quit(0) : open(id, start.prompt)
  }

  const host: Host = { screen, cwd, history: new History(start.home, cwd), sessions, open, quit }
  const release = takeOver(screen, quit)
  try {
    const code = await Promise.race([ended, begin().then(() => ended)])
    screen.show(undefined)
    await chat?.session.interrupt()
    chat?.close()
    if (chat?.session.messages.length)
      screen.print(['', dim(`To go on: taploop --session ${chat.session.id}`)])
    return code
  } finally {
    // Else a key's release, or a reply of the terminal's, would be typed into the shell.
    await screen.terminal.drainInput(300, 30)
    release()
  }
}
