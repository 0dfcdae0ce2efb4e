// Lays the reference out as Markdown.
import { keysOf } from './types.mjs'

const code = text => (text ? `\`${text}\`` : '')
const codes = names => names.map(code).join(', ')
const accessOf = ({ access }) => (typeof access === 'function' ? 'varies' : access)
const isBare = ({ options, actions, commands, events, tools }) =>
  [options, actions, commands, events, tools].every(list => list.length === 0)

const opening = `<!-- Written by \`npm run reference\`. Change the code, not this page. -->

# Reference

Every plugin, with its options, actions, commands, events and tools. A function comes from \`taploop/plugins\` unless its line says otherwise. [Plugins](plugins.md#actions) explains access; \`varies\` means that it depends on the input. [Hooks](hooks.md#events) has the kernel's own events, and the fields that all events share. Times are in milliseconds unless a unit is given.`

export function render(plugins, stages, order) {
  const groups = Object.entries({
    'Default plugins': plugins.filter(({ isDefault }) => isDefault),
    'Other plugins': plugins.filter(({ isDefault, installable }) => !isDefault && !installable),
    'Plugins in the catalogue': plugins.filter(({ installable }) => installable),
  }).filter(([, members]) => members.length > 0)
  const link = plugin =>
    isBare(plugin) ? code(plugin.name) : `[${code(plugin.name)}](#${plugin.name})`

  const blocks = [
    opening,
    groups.map(([title, members]) => `- **${title}:** ${members.map(link).join(', ')}`).join('\n'),
    ...groups.flatMap(([title, members]) => [
      `## ${title}`,
      table(
        ['Plugin', 'From', 'Does'],
        members.filter(isBare).map(({ name, origin, doc }) => [code(name), origin, doc]),
      ),
      ...members.filter(plugin => !isBare(plugin)).flatMap(section),
    ]),
    '## Stages',
    'Earliest first. For a wrapper, earlier is further out.',
    table(
      ['Stage', 'A tap there'],
      stages.map(({ name, doc }) => [code(name), doc]),
    ),
    '## Order of taps',
    'Where the default plugins tap each [hook](hooks.md) in a new session. Some tap more once they have work, such as a first skill.',
    table(
      ['Hook', 'Stage', 'Plugins'],
      [...order].flatMap(([hook, byStage]) =>
        [...byStage].map(([stage, names], at) => [
          at === 0 ? code(hook) : '',
          code(stage),
          codes([...names]),
        ]),
      ),
    ),
  ]
  return `${blocks.filter(Boolean).join('\n\n')}\n`
}

function section({ name, origin, doc, options, actions, commands, events, tools }) {
  return [
    `### ${name}`,
    `${origin}. ${doc}`,
    tools.length > 0 && `Tools: ${codes(tools)}.`,
    table(
      ['Option', 'Type', 'Default', 'Meaning'],
      options.map(each => [code(each.name), code(each.type), each.default, each.doc]),
    ),
    table(
      ['Action', 'Arguments', 'Access', 'Does'],
      actions.map(each => [
        code(each.name),
        codes(keysOf(each.schema)),
        accessOf(each),
        each.description,
      ]),
    ),
    table(
      ['Command', 'Access', 'Does'],
      commands.map(each => [
        code(`/${each.name} ${each.argumentHint ?? ''}`.trim()),
        accessOf(each),
        each.description,
      ]),
    ),
    table(
      ['Event', 'Fields', 'Meaning'],
      events.map(({ name, fields, doc }) => [code(name), codes(fields), doc]),
    ),
  ]
}

function table(head, rows) {
  const line = cells => `| ${cells.map((cell = '') => cell.replaceAll('|', '\\|')).join(' | ')} |`
  return (
    rows.length > 0 && [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n')
  )
}
