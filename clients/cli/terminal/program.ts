import { createRequire } from 'node:module'
import { homedir } from 'node:os'
import { sep } from 'node:path'
import { matchesKey, ProcessTerminal } from '@earendil-works/pi-tui'
import type { Engine } from 'taploop'
import type { SessionSummary } from 'taploop/plugins'
import type { Flags } from '../setup/arguments.ts'
import { applyFlags } from '../setup/resume.ts'
import { decideTrust } from '../setup/trust.ts'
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
  readonly flags: Flags
  readonly prompt: string
  /** The session to open, unless the person is to pick one. */
  readonly id: string | undefined
  /** The sessions to pick from. */
  readonly choices?: readonly SessionSummary[]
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
export async function runInterface(start: Start, sessions: Host['sessions']): Promise<number> {
  const { engine, home, cwd, flags } = start
  const screen = new Screen(new ProcessTerminal())
  let quit = (_code: number): void => {}
  const ended = new Promise<number>(resolve => {
    quit = resolve
  })
  let chat: Chat | undefined

  async function replace(id?: string): Promise<void> {
    // The folder's configuration may have changed since the first session.
    const trusted = start.trusted && (!chat || (await decideTrust(home, cwd)))
    const replacing = chat?.session.id
    const session = await engine.openSession({ id, cwd, interactive: true, trusted, replacing })
    const note = session.messages.length > 0 ? ' · resumed' : chat ? ' · new session' : ''
    chat?.close()
    screen.print(banner(cwd, note, screen.width))
    chat = new Chat(session, host)
    if (id) await applyFlags(session, flags)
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
    const options = start.choices && sessionOptions(start.choices)
    const id = options
      ? await new Promise<string | undefined>(done =>
          screen.show(new Picker(screen, 'Resume a session', options, done)),
        )
      : start.id
    return options && !id ? quit(0) : open(id, start.prompt)
  }

  const host: Host = { screen, cwd, history: new History(home, cwd), sessions, open, quit }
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
