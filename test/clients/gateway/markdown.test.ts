import fc from 'fast-check'
import { call } from 'taploop/testing'
import { expect, test } from 'vitest'
import { cardOf } from '../../../clients/gateway/feishu/card.ts'
import { splitSections } from '../../../clients/gateway/markdown/sections.ts'
import { spansOf } from '../../../clients/gateway/markdown/spans.ts'
import { format } from '../../../clients/gateway/telegram/format.ts'
import { rendered } from '../../support/chat/feishu.ts'
import { problemWith } from '../../support/chat/telegram.ts'
import { startGateway } from './support.ts'

const whole = text => ({ text, sections: [{ start: 0, markdown: true }] })
const messageOf = text => ({ text, spans: spansOf(whole(text)) })
const tagged = spans =>
  spans.map(({ type, text }) => (type === 'text' ? text : `<${type}>${text}</>`)).join('')
const onFeishu = message => JSON.parse(cardOf(message)).body.elements.map(rendered)

test.each([
  [
    '# Done\n\n**a** *b* ~~c~~ `d`',
    '<bold>Done</>\n\n<bold>a</> <italic>b</> <strike>c</> <code>d</>',
  ],
  ['- a\n  - b\n- [x] c\n\n3. d\n7. e', '• a\n    • b\n☑ c\n\n3. d\n7. e'],
  ['1. Run:\n   ```sh\n   a *b*\n   ```\n2. Go', '1. Run:\n<block>a *b*</>\n2. Go'],
  ['> a\n> b', '▎a\n▎b'],
  ['| a | b |\n|-|-|\n| **one** | 2 |', '<block>a    b\n───  ─\none  2</>'],
  ['| a |\n|-|\n| 1 | extra |', '<block>| a |\n|-|\n| 1 | extra |</>'],
  ['[docs](https://a.example/b)', 'docs (<link>https://a.example/b</>)'],
  ['[https://a.example](https://b.example)', 'https://a.example (<link>https://b.example</>)'],
  ['[Ann](tg://user?id=7)', 'Ann (<code>tg://user?id=7</>)'],
  ['https://a.example@b.example', '<code>https://a.example@b.example</>'],
  ['![logo](https://a.example/b.png)', 'Image: logo (<link>https://a.example/b.png</>)'],
  ['<at id=all></at> <!-- a --> &#x202e;', '<at id=all></at> <!-- a --> &#x202e;'],
  ['[1]: a.txt', '[1]: a.txt'],
  ['**open, 2 * 3, a_b_c, ~5~', '**open, 2 * 3, a_b_c, ~5~'],
])('%j is rendered', (text, expected) => {
  expect(tagged(spansOf(whole(text)))).toBe(expected)
})

test('each platform gets the styles in its own form', () => {
  const message = messageOf('字**粗体**字 @**name** `a<b` https://a.example\n```ts\nlet a\n```')
  expect(format(message).entities).toEqual([
    { type: 'bold', offset: 1, length: 2 },
    { type: 'code', offset: 5, length: 5 },
    { type: 'code', offset: 11, length: 3 },
    { type: 'text_link', offset: 15, length: 17, url: 'https://a.example' },
    { type: 'pre', offset: 34, length: 5, language: 'ts' },
  ])
  expect(onFeishu(message).flatMap(({ styled }) => styled)).toEqual([
    ['strong', '粗体'],
    ['strong', 'name'],
    ['code_inline', 'a<b'],
    ['a', 'https://a.example'],
    ['fence', 'let a'],
  ])
})

const pieces = [
  ...['**', '*', '_', '~~', '`', '\n```\n', '\n', '\n\n', ' ', '\n- ', '\n> ', '\n# ', '\\', '|'],
  ...['\n|-|-|\n', '[', '](', ')', '![', '<', '>', '&#60;', '@', '@name', '/stop', 'x.com', '😀'],
  ...[
    '<at id=all></at>',
    ' https://a.example/b ',
    '](tg://user?id=7)',
    '\n[a]: ',
    '    ',
    '字',
    '字',
  ],
]
const markdown = maxLength =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: 'max' }).map(all => `字${all.join('')}`)
const seeded = { seed: 23, numRuns: 200 }

test('no text becomes a mention, a hidden link or an image, and no word is lost', () => {
  const count = text => text.match(/字/g).length
  const bare = text => text.replace(/\s/g, '')
  const check = text => {
    const message = messageOf(text)
    const sent = format(message)
    expect(problemWith(sent)).toBeFalsy()
    expect(count(sent.text)).toBe(count(text))
    const shown = onFeishu(message)
    expect(shown.every(({ isSafe }) => isSafe)).toBe(true)
    expect(bare(shown.map(({ text }) => text).join(''))).toBe(bare(sent.text))
    const { elements } = JSON.parse(cardOf(message)).body
    expect(elements.map(({ content }) => content).join()).not.toMatch(/<at|!\[/)
  }
  fc.assert(fc.property(markdown(40), check), seeded)
})

test.each([
  ['styles', '**a** '.repeat(500)],
  ['blocks', '```\na\n```\nb\n'.repeat(240)],
  ['padding', `|${'a'.repeat(40)}|b|\n|-|-|\n${'|a|b|\n'.repeat(480)}`],
  ['nesting', `${'>'.repeat(2990)} a`],
  ['brackets', '[a]('.repeat(740)],
  ['signs', '*a*字_'.repeat(600)],
])('a message with too much for a platform still arrives: %s', (_what, text) => {
  const message = messageOf(text)
  expect(problemWith(format(message))).toBeFalsy()
  expect(Buffer.byteLength(JSON.stringify(cardOf(message)))).toBeLessThan(30_000)
  expect(onFeishu(message).length).toBeLessThan(100)
})

test('parts fit, and add up to the text', () => {
  const check = (text, limit) => {
    const parts = splitSections(whole(text), limit).map(part => part.text)
    expect(parts.join('')).toBe(text)
    expect(parts.every(part => part.length <= limit && part.isWellFormed())).toBe(true)
  }
  fc.assert(fc.property(markdown(300), fc.integer({ min: 10, max: 200 }), check), seeded)
})

test.each(['', '    '])('a long reply keeps its code blocks, indented by %j', async indent => {
  const lines = count => Array.from({ length: count }, (_, at) => `  # *line* ${at}`).join('\n')
  const block = count => `\`\`\`py\n${lines(count)}\n\`\`\``.replace(/^/gm, indent)
  const text = `${'Words. '.repeat(50)}\n\n1.  Short:\n${block(15)}\n2.  Long:\n${block(90)}\n\n**End**`
  const { chat } = await startGateway({ script: [text] })
  await chat.say('ann', 'go')
  await chat.shown('ann', '{"type":"bold","text":"End"}')
  await chat.until(() => chat.textsIn('ann').join('') === text)
  const blocks = chat
    .in('ann')
    .flatMap(({ spans }) =>
      spans.filter(({ type, language }) => type === 'block' && language === 'py'),
    )
    .map(span => span.text)
  expect(blocks[0]).toBe(lines(15))
  expect(blocks.slice(1).join('\n')).toBe(lines(90))
})

test("only the model's words are Markdown, and none reaches into the next step", async () => {
  const glob = call('Glob', { pattern: '**/__a__/*.ts' })
  const { chat } = await startGateway({
    script: [{ ...glob, text: '```\nopen' }, '**Done**'],
  })
  await chat.say('ann', 'go')
  const { spans } = await chat.shown('ann', '"text":"Done"')
  expect(tagged(spans)).toBe('<block>open</>\n▸ Glob **/__a__/*.ts\n<bold>Done</>')
  await chat.say('ann', '/help')
  expect((await chat.shown('ann', '/usage')).spans).toBeUndefined()
})

test('a message whose styles the platform refuses goes as it was written', async () => {
  const { chat } = await startGateway({ script: ['**Done**'] })
  chat.refuse = ({ spans }) => {
    if (spans) throw Object.assign(new Error('no'), { permanent: true })
  }
  await chat.say('ann', 'go')
  expect((await chat.shown('ann', '**Done**')).spans).toBeUndefined()
})
