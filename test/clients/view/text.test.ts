import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { mountConversation } from '../../../clients/common/view/index.ts'
import { page, remote } from './page.ts'

async function showing(text, host) {
  const it = page(mountConversation, remote({ text }), host)
  await it.wait(() => it.all('.tl-reply, .tl-welcome')[0])
  return it
}
const hostile = [
  '<script>alert(1)</script>',
  '<img src=x onerror=alert(1)>',
  '<style>*{display:none}</style>',
  '![a](https://example.com/a.png)',
  '[a](javascript:alert(1))',
  '[a](command:workbench.action.quit)',
  '[a](https://example.com "\u202e")',
  '&#x202e;&lt;iframe&gt;',
  '\u202e\u2066\x1b[2J\x07\r',
  ...['\n', '\n\n', '```', '`', '> ', '- ', '1. ', '**', '| a |\n|:-:|\n', '# ', 'word ', '    '],
]
const texts = fc.array(fc.constantFrom(...hostile), { maxLength: 14 }).map(each => each.join(''))

test('Markdown becomes elements, and a code block is copied as it is shown', async () => {
  const copy = vi.fn()
  const markdown = '# T\n\n**b** `c` &amp;\n\n3. x\n\n| h |\n|--:|\n| d |\n\n```sh\nls \x1b<a>\n```'
  const { texts, all, click, find } = await showing(markdown, { copy })
  expect(texts('h1, strong, p, ol[start="3"] li, td.tl-align-right').sort()).toEqual(
    ['T', 'b', 'b c &', 'd', 'x'].sort(),
  )
  await click('Copy')
  await find('Copied')
  expect(copy.mock.calls).toEqual([['ls \\u{1b}<a>']])
  expect(all('pre')[0].textContent).toBe('ls \\u{1b}<a>')
})

test('no reply makes an element that runs or loads anything, or keeps a control character', () => {
  const tags = /^(DIV|SPAN|P|BR|HR|H\d|UL|OL|LI|PRE|CODE|EM|STRONG|BLOCKQUOTE|BUTTON|T[A-Z]+)$/
  const attributes = /^(class|role|tabindex|title|type|start)$/
  return fc.assert(
    fc.asyncProperty(texts, async text => {
      const { all, root, view } = await showing(text, { openLink() {} })
      for (const element of all('.tl-reply *')) {
        expect(element.tagName).toMatch(tags)
        for (const name of element.getAttributeNames()) expect(name).toMatch(attributes)
      }
      expect(root.innerHTML).not.toMatch(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u)
      view.dispose()
    }),
    { seed: 1, numRuns: 60 },
  )
})

test('only web and mail addresses are links, and they open through the host', async () => {
  const openLink = vi.fn()
  const others = ['javascript:a', 'file:///a', 'command:a', 'vscode://a', '//a.example', 'a.txt']
  const good = ['https://a.example/', 'http://a.example/', 'mailto:a@a.example']
  const markdown = [...others, ...good].map(url => `[x](${url})`).join(' ')
  const { all } = await showing(`${markdown} main.py ![y](https://a.example/y.png)`, { openLink })
  for (const link of all('[role=link]')) link.click()
  expect(openLink.mock.calls.flat()).toEqual([...good, 'https://a.example/y.png'])
  expect((await showing(markdown)).all('[role=link]')).toEqual([])
})

test('a streaming reply looks as it would if its text so far had come at once', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(texts, { minLength: 2, maxLength: 4 }), async deltas => {
      const session = remote()
      const live = page(mountConversation, session)
      await live.shows('What shall we work on?')
      for (const text of ['Start\n\n', ...deltas]) {
        session.emit({ type: 'text.delta', text })
        await new Promise(requestAnimationFrame)
      }
      const markup = ({ all }) => all('.tl-markdown')[0].innerHTML
      expect(markup(live)).toBe(markup(await showing(`Start\n\n${deltas.join('')}`)))
    }),
    { seed: 1, numRuns: 25 },
  )
})

test.each([`${'*'.repeat(4000)}deep${'*'.repeat(4000)}`, `${'>'.repeat(9000)} deep`])(
  'nesting without end still shows its text (%#)',
  async text => expect((await showing(text)).texts('.tl-reply')[0]).toContain('deep'),
)

test("a tool's output is text, without its colours", async () => {
  const session = remote()
  const { texts, shows } = page(mountConversation, session)
  const call = { id: 'c', name: 'constructor', input: { command: 'x\u202e' } }
  session.emit({ type: 'tool.started', call })
  session.emit({ type: 'tool.output', callId: 'c', text: '\x1b[31m<b>red</b>\x1b[0m\r\n\x07' })
  await shows('red')
  expect(texts('.tl-tool :is(b, code, pre)')).toEqual([
    'constructor',
    'x\\u{202e}',
    '<b>red</b>\n\\u{7}',
  ])
})
