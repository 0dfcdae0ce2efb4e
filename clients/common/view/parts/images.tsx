import { useState } from 'preact/hooks'
import type { ImagePart } from 'taploop'

/** Only these are drawn. An SVG could pass for a part of the page. */
const drawable = /^image\/(png|jpeg|gif|webp)$/

/** The address by which a page shows an image, if it may. */
export function sourceOf({ mediaType, data }: ImagePart): string | undefined {
  return drawable.test(mediaType) ? `data:${mediaType};base64,${data}` : undefined
}

/** Small images, each of which a click enlarges. */
export function Images({ images }: { readonly images: readonly ImagePart[] }) {
  const [large, setLarge] = useState<number>()
  return (
    <div class="tl-images">
      {images.map((image, at) => (
        <button
          type="button"
          aria-expanded={at === large}
          onClick={() => setLarge(at === large ? undefined : at)}
        >
          <img src={sourceOf(image)} alt={`Attachment ${at + 1}`} />
        </button>
      ))}
    </div>
  )
}
