// Reads the sessions that pi and Claude Code record, as JSON Lines.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/**
 * Each recording below a folder, as `{ root, steps }`. A step is `{ command, cwd }` for a shell
 * call, or `{ file }` for a call that names a file.
 */
export function readRecordings(folder) {
  const recordings = namesIn(folder)
    .map(name => readRecording(join(folder, name)))
    .filter(({ root, steps }) => root && steps.some(step => step.command))
  if (recordings.length === 0)
    throw new Error(`${folder} has no .jsonl file of pi or Claude Code with a shell command.`)
  return recordings
}

const namesIn = folder =>
  readdirSync(folder, { recursive: true })
    .filter(name => name.endsWith('.jsonl'))
    .sort()

function entriesOf(path) {
  return readFileSync(path, 'utf8')
    .split('\n')
    .flatMap((line, at) => {
      try {
        return line.trim() === '' ? [] : JSON.parse(line.trim())
      } catch (cause) {
        throw new Error(`Line ${at + 1} of ${path} is not JSON.`, { cause })
      }
    })
}

function readRecording(path) {
  const entries = entriesOf(path)
  const root = entries.find(entry => entry.cwd)?.cwd
  const steps = entries.flatMap(({ message, cwd = root }) =>
    (message?.role === 'assistant' && Array.isArray(message.content)
      ? message.content
      : []
    ).flatMap(({ name = '', input = {}, arguments: given = input }) => {
      if (name.toLowerCase() === 'bash' && given.command) return { command: given.command, cwd }
      const file = /^(read|write|edit)$/i.test(name) && (given.path ?? given.file_path)
      return file ? { file } : []
    }),
  )
  return { root, steps }
}

/** pi's names for its tools and their fields, as Taploop's. Claude Code's are the same already. */
const renamed = {
  bash: 'Bash',
  read: 'Read',
  edit: 'Edit',
  write: 'Write',
  path: 'file_path',
  oldText: 'old_string',
  newText: 'new_string',
}

/**
 * Each recording of pi below a folder, as a list of events. An event is `{ time, user }` or
 * `{ time, reply }`, whose calls each have their `output`. One that never ran is left out.
 */
export function readConversations(folder) {
  const conversations = namesIn(folder)
    .map(name => eventsOf(entriesOf(join(folder, name))))
    .filter(events => events.some(({ reply }) => reply))
  if (conversations.length === 0) throw new Error(`${folder} has no .jsonl file of pi.`)
  return conversations
}

function eventsOf(entries) {
  const said = entries.filter(({ type }) => type === 'message')
  const results = new Map(said.map(({ message }) => [message.toolCallId, message]))
  const joined = (content, type = 'text') =>
    typeof content === 'string' ? content : content.map(part => part[type] ?? '').join('')
  const callOf = ({ id, name, arguments: given }) => {
    const { isError, content } = results.get(id)
    const path = given.path?.replace(/^~/, '/home/user')
    const fields = Object.entries({ ...given, path }).map(([key, value]) => [
      renamed[key] ?? key,
      value,
    ])
    const text = joined(content) || '(empty)'
    const output = { status: isError ? 'error' : 'ok', content: [{ type: 'text', text }] }
    return { id, name: renamed[name] ?? name, input: Object.fromEntries(fields), output }
  }
  return said.flatMap(({ timestamp, message: { role, content, output } }) => {
    const time = Date.parse(timestamp)
    if (role === 'user') return { time, user: joined(content) }
    if (role === 'bashExecution') return { time, user: output }
    if (role !== 'assistant') return []
    const calls = content.filter(part => part.type === 'toolCall' && results.has(part.id))
    const reply = { text: joined(content), reasoning: joined(content, 'thinking') }
    return reply.text || calls.length > 0
      ? { time, reply: { ...reply, calls: calls.map(callOf) } }
      : []
  })
}
