import { imageMeta } from 'image-meta'
import { type Agent, type ImagePart, type Message, messageOf, TaploopError } from 'taploop'
import { inOrder } from './in-order.ts'
import { scaleImage } from './scale-image.ts'
import { sentMessages } from './sent-messages.ts'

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
/** The most that is decoded to be scaled down. */
const scalable = { bytes: 50_000_000, pixels: 52_000_000 }

/** Images admitted since the last message, which the history shows only once their batch ends. */
const batchImages = (): { after?: Message; images: ImagePart[] } => ({ images: [] })

/** An agent, whose signal, if it has one, stops the scaling of an image. */
export type ImageReader = Agent & { readonly signal?: AbortSignal }

/**
 * Turns bytes into an image that this agent's history can take, typed by those bytes alone, and
 * scaled down if it is too large. Throws `image_unsupported`, `image_too_large` or
 * `too_many_images`, with advice.
 */
export async function admitImage(bytes: Uint8Array, agent: ImageReader): Promise<ImagePart> {
  return (await fitImage(bytes, agent)).image
}

/** As `admitImage`. If it scales the image, a note tells the model both sizes. */
export async function fitImage(
  bytes: Uint8Array,
  agent: ImageReader,
): Promise<{ readonly image: ImagePart; readonly note?: string }> {
  const given = checked(bytes)
  const sideLimit = earlierImages(agent).length < manyImages.count ? maxSide : manyImages.maxSide
  const fits = sideOf(given) <= sideLimit && bytes.length <= maxBytes
  const shown = fits ? given : checked(await scaled(given, agent))
  const { mediaType } = shown
  const image: ImagePart = { type: 'image', mediaType, data: shown.bytes.toString('base64') }
  checkRoom([...earlierImages(agent), image])
  agent.state(batchImages).images.push(image)
  if (fits) return { image }
  const [from, to] = [given, shown].map(({ width, height }) => `${width}x${height} px`)
  const what = from === to ? `compressed, at its size of ${to}` : `scaled from ${from} to ${to}`
  return { image, note: `[The image is ${what}. For more detail, look at a cropped copy.]` }
}

/** What an image's header says. The sides are those of the image as it is shown, upright. */
interface Header {
  readonly type: string
  readonly width: number
  readonly height: number
  readonly orientation: number
}

type Checked = Header & { readonly bytes: Buffer; readonly mediaType: string }

function headerOf(bytes: Buffer): Header {
  try {
    const { type = '', width, height, orientation = 1 } = imageMeta(bytes)
    const sides = orientation > 4 ? { width: height, height: width } : { width, height }
    return { type, orientation, ...sides }
  } catch {
    return { type: '', width: 0, height: 0, orientation: 1 }
  }
}

function sideOf({ width, height }: Header): number {
  return Math.max(width, height)
}

function checked(given: Uint8Array): Checked {
  const bytes = Buffer.from(given.buffer, given.byteOffset, given.length)
  const header = headerOf(bytes)
  const mediaType = mediaTypes[header.type]
  if (!mediaType)
    throw new TaploopError(
      'image_unsupported',
      'It is not a PNG, JPEG, GIF or WebP image. If it is a picture, convert it to one of those.',
    )
  if (!isWhole(bytes, header.type))
    throw new TaploopError('image_unsupported', 'The image is cut short. Save or fetch it again.')
  return { ...header, bytes, mediaType }
}

async function scaled(image: Checked, { main, signal }: ImageReader): Promise<Uint8Array> {
  const { bytes, width, height, orientation, type } = image
  const refusal = (why: string): TaploopError =>
    new TaploopError(
      'image_too_large',
      `The image, of ${width}x${height} px and ${bytes.length} bytes, cannot be scaled down. ` +
        `${why} Crop a copy, or scale it to ${manyImages.maxSide} px.`,
    )
  if (bytes.length > scalable.bytes || width * height > scalable.pixels)
    throw refusal(
      `The limits are ${scalable.pixels / 1e6} megapixels and ${scalable.bytes / 1e6} MB.`,
    )
  const job = { bytes, orientation, isPhoto: type === 'jpg', maxSide: manyImages.maxSide, maxBytes }
  // One at a time, since each can take a gigabyte.
  return inOrder(main, () => scaleImage(job, signal)).catch(error => {
    signal?.throwIfAborted()
    throw refusal(messageOf(error))
  })
}

/** Those that are still sent, and of the batch that is running. */
function earlierImages(agent: Agent): ImagePart[] {
  const batch = agent.state(batchImages)
  const last = agent.messages.at(-1)
  if (batch.after !== last || last?.role !== 'assistant') batch.images = []
  batch.after = last
  return [...imagesIn(sentMessages(agent)), ...batch.images]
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

function checkRoom(images: readonly ImagePart[]): void {
  const total = images.reduce((sum, { data }) => sum + data.length, 0)
  if (images.length > maxCount || total > maxTotalBase64)
    throw new TaploopError(
      'too_many_images',
      `A conversation holds at most ${maxCount} images, of ${maxTotalBase64 / 1e6} MB in all ` +
        'as base64. Go on without this one, or look at it in a new conversation.',
    )
  const isWide = ({ data }: ImagePart): boolean =>
    sideOf(headerOf(Buffer.from(data, 'base64'))) > manyImages.maxSide
  if (images.length > manyImages.count && images.some(isWide))
    throw new TaploopError(
      'too_many_images',
      `A conversation holds more than ${manyImages.count} images only if none is over ` +
        `${manyImages.maxSide} px a side. Go on without this one, or use a new conversation.`,
    )
}

/** The images in messages and their results. */
export function imagesIn(messages: readonly Message[]): ImagePart[] {
  return messages
    .flatMap(message => {
      if (message.role === 'tool') return message.results.flatMap(result => result.content)
      return message.role === 'user' ? message.content : []
    })
    .filter(part => part.type === 'image')
}
