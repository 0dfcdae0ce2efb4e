const operandsOf = (args: readonly string[]): string[] => args.filter(arg => !arg.startsWith('-'))

/** Whatever may be a path in some arguments, as in `--file=x`, `if=x`, `@x`, `a:x` and `-C../x`. */
export function namedBy(args: readonly string[]): string[] {
  return args
    .filter(arg => !arg.includes('\n'))
    .flatMap(arg => [
      arg.replace(/^[\w-]+=@?|^@|^-[a-z]+(?=[./])/i, ''),
      ...arg.split(/[=:,@]/, 8).slice(1),
    ])
}

/** The operands that a well-known program writes to or removes. */
export function writtenBy(program: string, args: readonly string[]): readonly string[] {
  const operands = operandsOf(args)
  if (/^(cp|ln|install)$/.test(program)) return operands.slice(-1)
  return /^(tee|touch|rm|rmdir|mv|mkdir|truncate|shred|chmod|chown)$/.test(program) ? operands : []
}

/** The operands that a well-known program takes with all that is in them, if they are folders. */
export function takenWholeBy(
  program: string,
  args: readonly string[],
): { readonly kind: 'read' | 'edit'; readonly paths: readonly string[] } {
  const operands = operandsOf(args)
  if (/^(rm|chmod|chown)$/.test(program)) return { kind: 'edit', paths: operands }
  if (program === 'mv') return { kind: 'edit', paths: operands.slice(0, -1) }
  if (/^(cp|rsync|scp)$/.test(program)) return { kind: 'read', paths: operands.slice(0, -1) }
  const packs = program === 'zip' || (program === 'tar' && /^(-?\w*c|--create)/.test(args[0] ?? ''))
  return { kind: 'read', paths: packs ? operands : [] }
}
