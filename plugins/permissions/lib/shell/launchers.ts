import { programOf, type ShellWord, textOfWords, unknownWord } from './words.ts'

/** A command that runs another. */
interface Launcher {
  /** Its options that take the next word as their value. */
  readonly valued?: RegExp
  /** How many words stand between its options and the command. */
  readonly operands?: number
  /** The arguments with which it only changes how the command runs, and not what it does. */
  readonly harmless?: RegExp
}

const launchers = new Map<string, Launcher>(
  Object.entries({
    timeout: {
      valued: /^(-[sk]|--signal|--kill-after)$/,
      operands: 1,
      harmless: /^((-[sk] ?|--signal[= ]|--kill-after[= ])\w+ |--foreground )*[\d.]+[smhd]?$/,
    },
    time: { valued: /^-[fo]$/, harmless: /^(-p)?$/ },
    nice: { valued: /^-n$/, harmless: /^(-n ?\d+|-\d+)?$/ },
    stdbuf: { valued: /^-[ioe]$/, harmless: /^-[ioe] ?\w+( -[ioe] ?\w+)*$/ },
    nohup: { harmless: /^$/ },
    command: { harmless: /^$/ },
    builtin: { harmless: /^$/ },
    xargs: { valued: /^-[adEILnPs]$/, harmless: /^$/ },
    env: { valued: /^(-[uC]|--unset|--chdir)$/ },
    sudo: { valued: /^(-[CDghpRTu]|--user|--group)$/ },
    doas: { valued: /^-[Cu]$/ },
    exec: { valued: /^-a$/ },
    setsid: {},
    busybox: {},
  }),
)

const shells = /^(ba|z|da|k|a)?sh$/

/** The command that a launcher runs, and whether the launcher can be ignored. */
function launch(
  words: readonly ShellWord[],
): { inner: ShellWord[]; harmless: boolean } | undefined {
  const program = programOf(words[0])
  const launcher = launchers.get(program)
  if (!launcher || (program === 'command' && /^-[vV]$/.test(words[1]?.text ?? ''))) return undefined
  let at = 1
  for (let word = words[at]; word && /^(-|\w+=)/.test(word.value ?? word.text); word = words[at])
    at += launcher.valued?.test(word.text) ? 2 : 1
  at += launcher.operands ?? 0
  if (at >= words.length) return undefined
  const own = textOfWords(words.slice(1, at))
  return {
    inner: [...words.slice(at), ...(program === 'xargs' ? [unknownWord] : [])],
    harmless: words[0]?.value === program && launcher.harmless?.test(own) === true,
  }
}

/** A command without the `timeout`, `nice` and such in front of it. */
export function unwrapped(words: readonly ShellWord[]): readonly ShellWord[] {
  const launched = launch(words)
  return launched?.harmless ? unwrapped(launched.inner) : words
}

/** The commands that this one is seen to run: after `sudo`, say, or `find -exec`. */
export function launchedCommands(words: readonly ShellWord[]): (readonly ShellWord[])[] {
  if (programOf(words[0]) !== 'find') return [launch(words)?.inner ?? []].filter(all => all.length)
  return words.flatMap(({ value }, at) => {
    if (!/^-(exec|ok)(dir)?$/.test(value ?? '')) return []
    const rest = words.slice(at + 1)
    const end = rest.findIndex(word => word.value === ';' || word.value === '+')
    const inner = end < 0 ? rest : rest.slice(0, end)
    return [inner.map(word => (word.value?.includes('{}') ? unknownWord : word))]
  })
}

/** The line of bash that this command runs, as `eval` and `bash -c` do. */
export function launchedLine(words: readonly ShellWord[], fed: boolean): ShellWord | undefined {
  const [name, ...args] = words
  const program = programOf(name)
  if (program === 'eval') {
    const values = args.map(word => word.value)
    return values.includes(undefined) ? unknownWord : { text: '', value: values.join(' ') }
  }
  if (program === 'trap') return args[0]
  if (program === 'env' && args.some(word => /^(-\w*S|--split)/.test(word.text))) return unknownWord
  if (!shells.test(program)) return undefined
  const flag = args.findIndex(word => /^-(?=[a-z]*c)[a-z]+$/.test(word.value ?? ''))
  if (flag >= 0) return args.slice(flag + 1).find(word => !word.value?.startsWith('-'))
  return fed ? unknownWord : undefined
}
