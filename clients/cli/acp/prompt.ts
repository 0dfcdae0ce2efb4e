import type { ContentBlock } from '@agentclientprotocol/sdk'
import { type Content, TaploopError } from 'taploop'
import { takesNoContext } from '../../common/wording/index.ts'
import { pathOf } from './attachments.ts'

/**
 * A prompt as a session takes it. Editors also put their own context in text blocks, so only the
 * first counts as typed. All else is `literal`: it can run no command, and attach no file.
 */
export function contentOf(blocks: readonly ContentBlock[]): Content[] {
  const typed = blocks.find(
    block => block.type === 'text' && (block.annotations?.audience?.includes('user') ?? true),
  )
  if (typed?.type === 'text' && typed === blocks[0] && takesNoContext(typed.text)) blocks = [typed]
  return blocks
    .map((block): Content => {
      if (block === typed && block.type === 'text') return { type: 'text', text: block.text }
      const part = partOf(block)
      return part.type === 'text' ? { ...part, literal: true } : part
    })
    .filter(part => part.type !== 'text' || part.text !== '')
}

function partOf(block: ContentBlock): Content {
  switch (block.type) {
    case 'text':
      return { type: 'text', text: block.text }
    case 'image':
      return { type: 'image', mediaType: block.mimeType, data: block.data }
    case 'resource_link':
      return { type: 'text', text: `[${block.name}](${placeOf(block.uri)})` }
    case 'resource': {
      const { resource } = block
      const source = JSON.stringify(placeOf(resource.uri))
      if ('text' in resource)
        return { type: 'text', text: `<context source=${source}>\n${resource.text}\n</context>` }
      if (resource.mimeType?.startsWith('image/'))
        return { type: 'image', mediaType: resource.mimeType, data: resource.blob }
      throw unsupported(source)
    }
    default:
      throw unsupported(block.type)
  }
}

/** The path of a `file:` URL, which `Read` takes, with any lines that it names. */
function placeOf(uri: string): string {
  const path = pathOf(uri)
  return path === undefined ? uri : path + new URL(uri).hash
}

function unsupported(what: string): TaploopError {
  return new TaploopError('invalid_input', `Cannot send ${what}. Attach only text and images.`)
}
