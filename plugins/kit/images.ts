import { type Agent, type ImagePart, type Message, TaploopError } from 'taploop'

const mediaTypes: Readonly<Record<string, string>> = {
  png: 'image/png',
  jpg: 'image/jpeg',
  gif: 'image/gif',
  webp: 'image/webp',
}

/** The strictest limits among the providers. One refused image would fail every later request. */
const maxBytes = 3_750_000
const maxSide = 8000
const maxCount = 100
const maxTotalBase64 = 24_000_000
const manyImages = { count: 20, maxSide: 2000 }

/** Images admitted since the last message, which the history shows only once their batch ends. */
const batchImages = (): { after?: Message; images: ImagePart[] } => ({ images: [] })

/**
 * Turns bytes into an image that this agent's history can take, typed by those bytes alone.
 * Throws `image_unsupported`, `image_too_large` or `too_many_images`, with advice.
 */
export async function admitImage(bytes: Uint8Array, agent: Agent): Promise<ImagePart> {
  const { imageMeta } = await import('image-meta')
  const measure = (input: Buffer): { type: string; side: number } => {
    try {
      const { type = '', width, height } = imageMeta(input)
      return { type, side: Math.max(width, height) }
    } catch {
      return { type: '', side: 0 }
    }
  }
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  const image = checked(buffer, measure(buffer))

  const batch = agent.state(batchImages)
  const last = agent.messages.at(-1)
  if (batch.after !== last || last?.role !== 'assistant') batch.images = []
  batch.after = last
  const all = [...imagesIn(agent.messages), ...batch.images, image]
  checkRoom(all, ({ data }) => measure(Buffer.from(data, 'base64')).side)
  batch.images.push(image)
  return image
}

function checked(bytes: Buffer, { type, side }: { type: string; side: number }): ImagePart {
  const mediaType = mediaTypes[type]
  if (!mediaType)
    throw new TaploopError(
      'image_unsupported',
      'It is not a PNG, JPEG, GIF or WebP image. If it is a picture, convert it to one of those.',
    )
  if (side > maxSide)
    throw new TaploopError(
      'image_too_large',
      `The image has a side of ${side} px, and the limit is ${maxSide}. ` +
        `Crop a copy, or scale it to ${manyImages.maxSide} px.`,
    )
  if (bytes.length > maxBytes)
    throw new TaploopError(
      'image_too_large',
      `The image has ${bytes.length} bytes, and the limit is ${maxBytes} (5 MB as base64). ` +
        'Scale a copy down, or save it as JPEG.',
    )
  if (!isWhole(bytes, type))
    throw new TaploopError('image_unsupported', 'The image is cut short. Save or fetch it again.')
  return { type: 'image', mediaType, data: bytes.toString('base64') }
}

/** A half-written file has a good header, and no provider can decode it. */
function isWhole(bytes: Buffer, type: string): boolean {
  if (type === 'png') return bytes.includes('IEND')
  if (type === 'jpg') return bytes.includes('ffd9', scanStart(bytes), 'hex')
  if (type === 'gif') return bytes.includes('003b', 'hex')
  return bytes.readUInt32LE(4) + 8 <= bytes.length
}

/** Where a JPEG's picture begins. A segment before it may hold a thumbnail, with an end of its own. */
function scanStart(bytes: Buffer): number {
  for (let at = 2; at + 4 <= bytes.length; ) {
    const marker = bytes.readUInt16BE(at)
    if (marker === 0xffda) return at
    // Decoders pass over padding between segments.
    at += marker > 0xff00 && marker < 0xffff ? 2 + bytes.readUInt16BE(at + 2) : 1
  }
  return bytes.length
}

function checkRoom(images: readonly ImagePart[], sideOf: (image: ImagePart) => number): void {
  const total = images.reduce((sum, { data }) => sum + data.length, 0)
  if (images.length > maxCount || total > maxTotalBase64)
    throw new TaploopError(
      'too_many_images',
      `A conversation holds at most ${maxCount} images, of ${maxTotalBase64 / 1e6} MB in all ` +
        'as base64. Go on without this one, or look at it in a new conversation.',
    )
  if (images.length > manyImages.count && images.some(image => sideOf(image) > manyImages.maxSide))
    throw new TaploopError(
      'too_many_images',
      `A conversation holds more than ${manyImages.count} images only if none is over ` +
        `${manyImages.maxSide} px a side. Scale this one down if it is, or use a new conversation.`,
    )
}

function imagesIn(messages: readonly Message[]): ImagePart[] {
  return messages
    .flatMap(message => {
      if (message.role === 'tool') return message.results.flatMap(result => result.content)
      return message.role === 'user' ? message.content : []
    })
    .filter(part => part.type === 'image')
}
