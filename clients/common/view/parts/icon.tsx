const ring = 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2'
const paths = {
  check: 'M3.5 8.5l3 3 6-7',
  cross: 'M4 4l8 8M12 4l-8 8',
  right: 'M6 4l4 4-4 4',
  down: 'M8 3v10M4 9l4 4 4-4',
  up: 'M8 13V3M4 7l4-4 4 4',
  stop: 'M5 5h6v6H5z',
  spin: 'M8 2a6 6 0 1 1-6 6',
  ring,
  half: `${ring}M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3`,
  clock: `${ring}M8 5v3l2 1.5`,
  barred: `${ring}M4 12l8-8`,
  info: `${ring}M8 7.5V11M8 5v.1`,
  question: `${ring}M6.3 6.5a1.7 1.7 0 1 1 2.6 1.4c-.6.4-.9.6-.9 1.1M8 11.2v.1`,
  warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1',
  shield: 'M8 1.8l5 2v4c0 3-2 5.2-5 6.4-3-1.2-5-3.4-5-6.4v-4z',
  list: 'M6 4h8M6 8h8M6 12h8M2.5 4h.1M2.5 8h.1M2.5 12h.1',
  prompt: 'M3 4l4 4-4 4M9 12h4',
  file: 'M4 2h5l3 3v9H4zM9 2v3h3',
  image: 'M2 3h12v10H2zM2 11l3.5-3.5L9 11l2-2 3 3M10.5 6h.1',
  loop: 'M13.5 8a5.5 5.5 0 1 1-1.8-4.1M12 1.5v2.8H9.2',
} as const

/** The name of an icon. */
export type IconName = keyof typeof paths

/** Without a `label`, screen readers pass over it. */
export function Icon({ name, label }: { readonly name: IconName; readonly label?: string }) {
  return (
    <svg
      class={`tl-icon tl-icon-${name}`}
      viewBox="0 0 16 16"
      role="img"
      aria-label={label}
      aria-hidden={!label}
    >
      <path d={paths[name]} />
    </svg>
  )
}
