import type { Session } from 'taploop'
import type { SessionSummary } from 'taploop/plugins'
import { callIfPresent } from '../../common/actions.ts'
import type { Conversation } from '../../common/conversation/index.ts'
import { counted, isMode, modeChoices, modes } from '../../common/wording/index.ts'
import type { Listed } from './completion.ts'
import type { Option } from './picker.ts'
import { ago } from './text.ts'

/** The ways out of a session. */
export interface Navigation {
  /** The stored sessions of this folder, newest first. */
  sessions(): Promise<readonly SessionSummary[]>
  /** Goes to a stored session, or to a new one. */
  open(id?: string): Promise<void>
  quit(code: number): void
}

/** What the terminal's own commands can do. */
export interface Controls {
  readonly session: Session
  readonly state: Conversation
  readonly host: Navigation
  pick(title: string, options: readonly Option[], selected?: string): Promise<string | undefined>
  /** Sends a text to the session. */
  send(text: string): void
  tell(text: string): void
  table(rows: readonly (readonly [string, string])[]): void
}

interface Local extends Listed {
  /** The session has a command of this name, which gets any arguments. */
  readonly fronts?: true
  run(controls: Controls, args: string): unknown
}

const keys = [
  ['Enter', 'Send. During a turn, the message waits for the next step.'],
  ['Ctrl-J, \\ Enter', 'Start a new line.'],
  ['Esc', 'Interrupt.'],
  ['↑ ↓', 'Recall a message. ↑ first takes back one that waits.'],
  ['@', 'Attach a file, an image or a folder.'],
  ['Ctrl-V', 'Attach the image in the clipboard. Or drop its file here.'],
  ['!command', 'Run it in the shell. The agent sees it with your next message.'],
  ['Ctrl-B', 'Move the running command to the background.'],
  ['Shift-Tab', 'Switch the mode: default, accept-edits, sandboxed, plan.'],
  ['Ctrl-O', 'Show the last output that was shortened.'],
  ['Ctrl-C', 'Interrupt, or clear the input. Twice: quit.'],
] as const

export function sessionOptions(sessions: readonly SessionSummary[]): Option[] {
  return sessions.map(({ id, title, updated }) => ({
    value: id,
    label: title || id,
    detail: ago(updated),
  }))
}

/** What leaving the session would stop, if anything. */
export function leavingStops({ tasks }: Conversation): string | undefined {
  return tasks.length > 0 ? `Leaving stops ${counted(tasks.length, 'background task')}` : undefined
}

/** Asks first, if tasks are running. */
async function leave(controls: Controls, go: () => unknown): Promise<void> {
  const warning = leavingStops(controls.state)
  const names = controls.state.tasks.map(({ description }) => description).join(', ')
  const options = [
    { value: 'stay', label: 'Stay' },
    { value: 'leave', label: `Leave, and stop ${names}` },
  ]
  if (!warning || (await controls.pick(warning, options)) === 'leave') await go()
}

export function quit(controls: Controls): Promise<void> {
  return leave(controls, () => controls.host.quit(0))
}

async function resume(controls: Controls, args: string): Promise<void> {
  const others = (await controls.host.sessions()).filter(({ id }) => id !== controls.session.id)
  if (args && !others.some(({ id }) => id === args))
    throw new Error(`This folder has no other session "${args}".`)
  if (others.length === 0) return controls.tell('This folder has no other session.')
  const id = args || (await controls.pick('Resume a session', sessionOptions(others)))
  if (id) await leave(controls, () => controls.host.open(id))
}

async function rewind(controls: Controls): Promise<void> {
  const all = (await callIfPresent(controls.session, 'checkpoint.list')) ?? []
  const checkpoints = all.filter(({ rewound }) => !rewound)
  if (checkpoints.length === 0) return controls.tell('There is nothing to go back to.')
  const options = checkpoints.toReversed().map(({ number, text, files, time }) => ({
    value: String(number),
    label: `${number}. ${text}`,
    detail: `${files.length > 0 ? `${counted(files.length, 'file')}, ` : ''}${ago(time)}`,
  }))
  const number = await controls.pick('Go back to before…', options)
  const what =
    number &&
    (await controls.pick('What goes back?', [
      { value: 'both', label: 'Files and the conversation' },
      { value: 'files', label: 'Only files' },
      { value: 'conversation', label: 'Only the conversation' },
    ]))
  if (what) controls.send(`/rewind ${number} ${what}`)
}

async function model(controls: Controls): Promise<void> {
  const models = (await callIfPresent(controls.session, 'model.list')) ?? []
  if (models.length < 2)
    return controls.tell(
      'One model is configured. Switch with /model ID [effort], or name more in settings.json.',
    )
  const options = models.map(each => ({
    value: each.name,
    label: each.name,
    detail: `${each.model} at ${each.provider}`,
  }))
  const name = await controls.pick('Model', options, controls.state.model?.name)
  if (name) await controls.session.call('model.set', { name })
}

async function mode(controls: Controls, args: string): Promise<void> {
  const offered = args ? [] : await callIfPresent(controls.session, 'mode.list')
  const options = modeChoices(offered).map(choice => ({ ...choice, label: choice.value }))
  const chosen = args || (await controls.pick('Permission mode', options, controls.state.mode))
  if (!chosen) return
  if (!isMode(chosen)) throw new Error(`The modes are: ${Object.keys(modes).join(', ')}.`)
  await controls.session.call('mode.set', { mode: chosen })
}

async function tasks(controls: Controls): Promise<void> {
  const all = (await callIfPresent(controls.session, 'task.list')) ?? []
  if (all.length === 0) return controls.tell('There are no background tasks.')
  const options = all
    .toReversed()
    .map(task => ({ value: task.id, label: `${task.id} ${task.description}`, detail: task.status }))
  const id = await controls.pick('Background tasks', options)
  if (!id) return
  const steps = [
    { value: 'show', label: 'Show its latest output' },
    { value: 'stop', label: 'Stop it' },
  ]
  const isRunning = controls.state.tasks.some(task => task.id === id)
  const step = isRunning ? await controls.pick(id, steps) : 'show'
  if (step === 'stop') await controls.session.call('task.stop', { id })
  if (step !== 'show') return
  let [text, cursor] = ['', 0]
  for (let pages = 0; pages < 200; pages++) {
    const page = await callIfPresent(controls.session, 'task.peek', { id, cursor })
    text = (text + (page?.text ?? '')).slice(-8000)
    if (!page?.more) break
    cursor = page.cursor
  }
  controls.tell(text.trimEnd().split('\n').slice(-40).join('\n') || 'It has printed nothing.')
}

async function help(controls: Controls): Promise<void> {
  const commands = await allCommands(controls)
  controls.table(commands.map(({ name, description }) => [`/${name}`, description]))
  controls.table(keys)
}

const locals: readonly Local[] = [
  { name: 'help', description: 'List the commands and keys.', run: help },
  {
    name: 'new',
    description: 'Start a new session.',
    run: controls => leave(controls, () => controls.host.open()),
  },
  {
    name: 'resume',
    description: 'Go on with an earlier session.',
    argumentHint: '[id]',
    run: resume,
  },
  {
    name: 'rewind',
    description: 'Take files or the conversation back.',
    fronts: true,
    run: rewind,
  },
  { name: 'model', description: 'Switch model or effort.', fronts: true, run: model },
  {
    name: 'mode',
    description: 'Choose what is allowed without asking.',
    argumentHint: '[mode]',
    run: mode,
  },
  { name: 'tasks', description: 'Look at a background task, or stop it.', run: tasks },
  { name: 'exit', description: 'Quit.', run: quit },
]

/** The terminal's commands and the session's. */
export async function allCommands(controls: Pick<Controls, 'session'>): Promise<Listed[]> {
  const theirs = (await callIfPresent(controls.session, 'command.list')) ?? []
  const own = locals.filter(
    ({ name, fronts }) => !fronts || theirs.some(each => each.name === name),
  )
  const others = theirs.filter(({ name }) => !own.some(each => each.name === name))
  // A bare slash and Enter runs the first, so that one must do no harm.
  return [...own, ...others]
}

/** What to run for a text, if it is one of the terminal's own commands. */
export function localCommand(text: string): ((controls: Controls) => Promise<unknown>) | undefined {
  const [, name, args = ''] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? []
  const command = locals.find(each => each.name === (name === 'quit' ? 'exit' : name))
  if (!command || (command.fronts && args !== '')) return undefined
  return async controls => {
    if (args !== '' && !command.argumentHint) throw new Error(`/${name} takes no arguments.`)
    return command.run(controls, args)
  }
}
