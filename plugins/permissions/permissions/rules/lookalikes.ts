/** Each plain character, with those that look like it and that Unicode does not fold into it. */
const groups = `
  '‘’‚‛′ʼ "“”„‟«» -‐‒–—―− *∗ /⁄∕
  AАΑ aаα BВΒ CС cс EЕΕ eе HНΗ IІΙ iі JЈ jј KКΚ MМΜ NΝ OОΟ oоο PРΡ pр SЅ sѕ TТΤ XХΧ xх YУΥ yу ZΖ`

const plainOf = new Map(
  groups
    .trim()
    .split(/\s+/)
    .flatMap(([plain = '', ...others]) => others.map(other => [other, plain] as const)),
)

const isAscii = (text: string): boolean => /^[ -~]*$/.test(text)

/** A text as it looks to a person, in plain characters where there are any. For refusing only. */
export function plainText(text: string): string {
  if (isAscii(text)) return text
  return text
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .normalize('NFKD')
    .replace(/[^\0-\x7f]/gu, char => plainOf.get(char) ?? char)
    .normalize('NFC')
}

/** One spelling for all paths that look the same, in any letter case. It keeps the names apart. */
export function plainPath(path: string): string {
  if (isAscii(path) && !path.includes(' ')) return path.toLowerCase()
  const plainName = (name: string): string =>
    plainText(plainText(name).toUpperCase()).toLowerCase().replaceAll('ς', 'σ').trim()
  // No name may vanish, or become two.
  return path.replace(/[^/]+/g, name => plainName(name).replaceAll('/', '∕') || ' ')
}
