import { invisible, spelledOut } from '../../wording/index.ts'

interface Props {
  readonly text: string
  readonly oneLine?: boolean
  readonly isQuote?: boolean
}

/**
 * What a person agrees to: every character, in the order in which it is stored. With `oneLine`, a
 * name cannot pose as a further line of the request.
 */
export function Escaped({ text, oneLine, isQuote }: Props) {
  const pieces = (oneLine ? text.replaceAll('\n', '\\n') : text).split(
    invisible[isQuote || oneLine ? 'quote' : 'text'],
  )
  return (
    <span class="tl-exact">
      {pieces.map((piece, index) => (index % 2 ? <mark>{spelledOut(piece)}</mark> : piece))}
    </span>
  )
}
