/** For each command, the least and the most words, and its flags. */
export type Shapes = Readonly<Record<string, readonly [number, number, ...string[]]>>

/** Runs `parse`. If that throws, the error's first sentence is followed by `advice`. */
export function withAdvice<Value>(advice: string, parse: () => Value): Value {
  try {
    return parse()
  } catch (error) {
    const [problem] = (error as Error).message.split(/\.\s/)
    throw new Error(`${problem}. ${advice}`)
  }
}

/** Refuses a command or a flag that `shapes` does not list. Gives the least and the most words. */
export function checkShape(
  shapes: Shapes,
  verb: string,
  flags: { readonly output?: string },
): [least: number, most: number] {
  if (!shapes[verb]) throw new Error(`There is no command "${verb}"`)
  const [least, most, ...known] = shapes[verb]
  const stray = Object.keys(flags).find(flag => !known.includes(flag))
  if (stray) throw new Error(`"${verb}" takes no --${stray}`)
  if (!/^(text|json)$/.test(flags.output ?? 'text')) throw new Error('--output takes text or json')
  return [least, most]
}
