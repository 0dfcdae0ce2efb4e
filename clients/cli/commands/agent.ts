import { choice, type Group, help, list, text, toggle } from './declaration.ts'

/** The flags that hold for every session, which are all that an editor's sessions take. */
const forEngine = {
  provider: text(
    'NAME',
    'Who runs the model: anthropic, openai, openai-compatible, deepseek, glm, qwen, gemini, openrouter, ollama, vllm, llama.cpp, bedrock, vertex, foundry or azure-openai.',
  ),
  model: text('ID', "The model's id, as its provider names it."),
  local: toggle(
    'Run a small model on this machine, with no server or key. --model may then be FILE.gguf or hf:OWNER/REPO/FILE.gguf.',
  ),
  'base-url': text(
    'URL',
    'Send model requests to this address, such as a proxy or a local server.',
  ),
  'context-window': text('N', 'How many tokens the model can take in at once.'),
  effort: choice(
    'LEVEL',
    ['none', 'low', 'medium', 'high', 'xhigh', 'max'],
    'How much the model reasons before it answers.',
  ),
  mode: choice(
    'MODE',
    ['default', 'accept-edits', 'sandboxed', 'plan', 'auto', 'bypass'],
    'How much the agent may do without asking.',
  ),
  allow: list('RULE', 'Run matching calls without asking, as in "Bash(npm test *)".'),
  deny: list('RULE', 'Refuse matching calls, as in "Edit(migrations/**)".'),
  'max-cost': text('DOLLARS', 'Stop when the session has cost this much.'),
  'max-tokens': text('N', 'Stop when the session has used this many tokens.'),
  'max-steps': text('N', 'Stop when the session has made this many requests to the model.'),
  'max-seconds': text('N', 'Stop when the session has worked for this long.'),
  plugin: list('PATH', 'Add the plugin that this file, folder or package exports.'),
  without: list('NAME', 'Leave out a default plugin.'),
}
/** An editor gives these for each session. Its `--trust` would trust every folder that it opens. */
const forSession = {
  cwd: text(
    'DIR',
    'The folder to work in, or an address such as ssh://host/path. Default: the current folder.',
  ),
  trust: toggle(
    'Trust the folder, so that its own hooks, plugins, MCP servers and allow rules take effect. The trust ends when they change.',
  ),
  session: text('ID', 'Resume this session, or start a new one with this id.'),
}
const forRun = {
  output: choice('FORMAT', ['text', 'json', 'stream-json'], 'How to print the result.'),
  schema: text('JSON|FILE', 'Make the answer fit this JSON Schema.'),
  wait: text('SECONDS', 'How long to wait for background tasks. Default: 600.'),
  'input-wait': text('SECONDS', 'How long piped input may stay silent. Default: 600.'),
}
const working = Object.keys({ ...forEngine, ...forSession, ...forRun })
const stored = ['plugin', 'output']

/** The commands that run the agent on this machine, or look at what it has stored. */
export const agentCommands = {
  title: 'Running the agent',
  flags: {
    ...forEngine,
    ...forSession,
    ...forRun,
    continue: { ...toggle("Resume this folder's latest session."), short: 'c' },
    resume: { ...toggle('Choose a session to resume from a list.'), short: 'r' },
    setup: toggle('Choose a model in the terminal, and save it for the editor to use.'),
    verbose: toggle('Also list the built-in plugins, with the hooks that each one taps.'),
    help,
    version: { ...toggle("Print Taploop's version."), short: 'v' },
  },
  commands: [
    {
      name: '',
      words: '[TASK...]',
      flags: [...working, 'continue', 'resume', 'version'],
      about: 'Open a conversation in the terminal. With no terminal, do as "run" does.',
    },
    {
      name: 'run',
      words: '[TASK...]',
      flags: working,
      about: 'Work on one task, print the answer and exit. Piped input is added to the task.',
    },
    {
      name: 'acp',
      flags: [...Object.keys(forEngine), 'setup'],
      about: 'Serve an editor over the Agent Client Protocol. The editor starts this command.',
    },
    { name: 'sessions list', flags: stored, about: 'List the stored sessions, newest first.' },
    { name: 'sessions show', words: 'ID', flags: stored, about: "Print a session's conversation." },
    {
      name: 'sessions fork',
      words: 'ID [NEW-ID]',
      flags: stored,
      about: "Copy a session, and print the copy's id.",
    },
    { name: 'sessions delete', words: 'ID', flags: stored, about: 'Delete a session.' },
    { name: 'trust list', about: 'List the folders that you trust.' },
    {
      name: 'trust revoke',
      words: '[DIR]',
      about: 'Stop trusting a folder. Default: the current one.',
    },
    {
      name: 'doctor',
      flags: ['cwd', 'trust', 'plugin', 'output', 'verbose'],
      about: 'Show the model, rules, instructions and plugins in use, and report what is broken.',
    },
  ],
  notes: [
    {
      of: ['run'],
      text: 'Put the task in quotes, as in: taploop "fix the build". --output, --schema, --wait and --input-wait do not apply to a conversation. "run" exits with 0 only when the task is done.',
    },
    {
      of: ['run', 'acp'],
      text: 'API keys come from ANTHROPIC_API_KEY, OPENAI_API_KEY and the like. Sessions and settings.json are kept in the folder that TAPLOOP_HOME names, by default ~/.taploop.',
    },
    {
      of: ['sessions', 'doctor'],
      text: 'Only "run" can print stream-json.',
    },
    {
      of: ['doctor'],
      text: '"doctor" does not remember --trust. It exits with 1 if something is broken.',
    },
    {
      of: ['trust'],
      text: "A folder's own hooks, plugins, MCP servers and allow rules take effect only once you trust it. To trust one, answer yes when Taploop asks, or start it with --trust.",
    },
  ],
} as const satisfies Group
