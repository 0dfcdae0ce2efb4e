import { useRef } from 'preact/hooks'
import type { ImagePart } from 'taploop'
import { useStore } from './parts/context.tsx'
import { Icon } from './parts/icon.tsx'
import type { Store } from './store.ts'

const mediaTypes = ['image/png', 'image/jpeg', 'image/gif', 'image/webp']
/** As base64, that fits a request to a server with the default limits. */
const maxBytes = 6_000_000
const maxCount = 20

function dataOf(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ''))
    reader.onerror = () => reject(reader.error)
    reader.readAsDataURL(file)
  })
}

function refusalOf({ type, size }: File, held: readonly ImagePart[]): string | undefined {
  if (!mediaTypes.includes(type)) return 'It is not a PNG, JPEG, GIF or WebP image.'
  if (size === 0) return 'It is empty.'
  if (held.length >= maxCount) return `A message holds at most ${maxCount} images.`
  const total = held.reduce((sum, { data }) => sum + data.length * 0.75, size)
  if (total <= maxBytes) return undefined
  const megabytes = Math.ceil(total / 1e5) / 10
  return `A message holds at most ${maxBytes / 1e6} MB of images, and this one would have ${megabytes} MB.`
}

/** Adds files to the next message, and says which of them it cannot take. */
export async function attach(store: Store, files: readonly File[]): Promise<void> {
  const { draft } = store
  const refusals: string[] = []
  for (const file of files) {
    const held = draft.chips.flatMap(({ part }) => (part.type === 'image' ? part : []))
    const refusal =
      refusalOf(file, held) ??
      (await dataOf(file).then(
        data => void draft.addImage(file.name, { type: 'image', mediaType: file.type, data }),
        () => 'It cannot be read.',
      ))
    if (refusal) refusals.push(`${file.name} was not attached. ${refusal}`)
  }
  store.tell(refusals.join('\n') || undefined)
}

/** The files of a paste. An office program adds a picture to the text that was copied. */
export function pastedFiles({ clipboardData: data }: ClipboardEvent): readonly File[] {
  const isText = ['text/plain', 'text/html'].every(type => data?.types.includes(type))
  return isText ? [] : [...(data?.files ?? [])]
}

export function AttachButton({ focus }: { focus(): void }) {
  const store = useStore()
  const chooser = useRef<HTMLInputElement>(null)
  function chosen({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    void attach(store, [...(input.files ?? [])])
    // Or the same file could not be chosen again.
    input.value = ''
    focus()
  }
  return (
    <>
      <input
        ref={chooser}
        type="file"
        accept={mediaTypes.join()}
        multiple
        hidden
        onChange={chosen}
      />
      <button
        type="button"
        class="tl-quiet"
        aria-label="Attach images"
        title="Attach images"
        onClick={() => chooser.current?.click()}
      >
        <Icon name="image" />
      </button>
    </>
  )
}
