import { keyOf } from 'taploop/kit/ecosystem'

/** The name that is meant, if the written one differs only in case, separators or one typing error. */
export function nameMeant<Name extends string>(
  written: string,
  names: readonly Name[],
): Name | undefined {
  const key = keyOf(written).replace(/\s/g, '')
  return names.find(name => keyOf(name) === key) ?? names.find(name => isTypo(key, keyOf(name)))
}

/** Whether one letter is added, left out, changed, or swapped with the next. */
function isTypo(written: string, name: string): boolean {
  let at = 0
  while (at < name.length && written[at] === name[at]) at++
  const [a, b] = [written.slice(at), name.slice(at)]
  const swapped = a[0] === b[1] && a[1] === b[0] && a.slice(2) === b.slice(2)
  return swapped || a.slice(1) === b || a === b.slice(1) || a.slice(1) === b.slice(1)
}
