import { readdirSync } from 'node:fs'
import * as v7 from 'ai'
import * as v6 from 'ai-v6'
import { aiSdkHandler } from 'taploop/ai-sdk'
import { batch, call } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { deferred } from '../../support/fixtures.ts'
import demo from '../../support/ui-plugin.ts'
import {
  asking,
  breakingOff,
  delegating,
  hanging,
  hosted,
  planning,
  url,
  write,
} from './support.ts'

describe.each([
  [7, v7],
  [6, v6],
])("the AI SDK's client, version %i", (sdkVersion, ai) => {
  /** The class that `useChat` is built on, with the settings that the docs give. */
  async function page(steps, options) {
    const host = await hosted(aiSdkHandler, steps, { sdkVersion, ...options })
    const state = {
      status: 'ready',
      messages: [],
      pushMessage: message => state.messages.push(structuredClone(message)),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => state.messages.splice(index, 1, structuredClone(message)),
      snapshot: value => structuredClone(value),
    }
    let finished = deferred()
    const data = []
    const chat = new ai.AbstractChat({
      state,
      transport: new ai.DefaultChatTransport({ api: url, fetch: host.fetch }),
      sendAutomaticallyWhen: chat =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      onData: part => data.push(part),
      onFinish: () => finished.resolve(),
    })
    const parts = type => chat.lastMessage.parts.filter(part => part.type === type)
    /** Waits for the request that the client makes by itself after `answer`. */
    async function answered(answer) {
      finished = deferred()
      await answer()
      await finished.promise
      await ai.validateUIMessages({ messages: chat.messages })
    }
    const waiting = () => parts('dynamic-tool').filter(part => part.state === 'approval-requested')
    return {
      ...host,
      chat,
      data,
      parts,
      waiting,
      answered,
      text: () => parts('text').map(({ text }) => text),
      states: () => parts('dynamic-tool').map(part => part.state),
      respond: answer =>
        answered(async () => {
          for (const { approval } of waiting())
            await chat.addToolApprovalResponse({ id: approval.id, ...answer })
        }),
    }
  }

  test('shows reasoning, calls and text, and sends each message to the model once', async () => {
    const steps = [{ reasoning: 'Hm.', ...call('Glob', { pattern: '*' }) }, 'It is empty.', 'Bye.']
    const { chat, parts, text, states, model } = await page(steps)
    await chat.sendMessage({ text: 'What is here?' })
    expect(parts('reasoning')).toMatchObject([{ text: 'Hm.', state: 'done' }])
    expect([states(), text()]).toEqual([['output-available'], ['It is empty.']])
    await chat.sendMessage({ text: 'Thanks' })
    expect([text(), chat.status]).toEqual([['Bye.'], 'ready'])
    expect(JSON.stringify(model.requests.at(-1).messages).match(/What is here/g)).toHaveLength(1)
  })

  test('runs each call only after its approval', async () => {
    const it = await page([batch(write('a'), write('b')), 'Written.'])
    await it.chat.sendMessage({ text: 'Write' })
    expect(it.waiting()[0].approval.descriptor.message).toContain('text')
    expect(readdirSync(it.cwd)).toEqual([])
    await it.respond({ approved: true })
    expect(readdirSync(it.cwd)).toEqual(['a'])
    await it.respond({ approved: true })
    expect(readdirSync(it.cwd)).toEqual(['a', 'b'])
    expect([it.states(), it.text()]).toEqual([
      ['output-available', 'output-available'],
      ['Written.'],
    ])
  })

  test('a no with a reason goes to the model, and one without ends the turn', async () => {
    const it = await page([write('a'), write('b')])
    await it.chat.sendMessage({ text: 'Write' })
    await it.respond({ approved: false, reason: 'Call it b.' })
    expect(JSON.stringify(it.model.requests.at(-1).messages)).toContain('Call it b.')
    await it.respond({ approved: false })
    expect(it.states()).toEqual(['output-denied', 'output-denied'])
    expect([readdirSync(it.cwd), it.model.requests.length]).toEqual([[], 2])
  })

  test('a new message withdraws what waited', async () => {
    const it = await page([write('a'), 'As you wish.'])
    await it.chat.sendMessage({ text: 'Write' })
    await it.chat.sendMessage({ text: 'Never mind' })
    expect([it.text(), it.waiting(), readdirSync(it.cwd)]).toEqual([['As you wish.'], [], []])
  })

  test("answers a plugin's confirm and select, and gets its notice and status", async () => {
    const plugin = asking(async ui => {
      ui.notify('Careful.')
      ui.status('Deploying')
      return [await ui.confirm('Sure?'), await ui.select({ message: 'To?', options: ['a', 'b'] })]
    })
    const it = await page(['Done.'], { plugins: [plugin] })
    await it.chat.sendMessage({ text: 'Deploy' })
    expect(JSON.stringify(it.data)).toMatch(/data-notice.*Careful.*data-status.*Deploying/)
    expect(it.waiting()).toMatchObject([
      { toolName: 'taploop.confirm', input: { message: 'Sure?' } },
    ])
    await it.respond({ approved: true })
    const { toolName: tool, toolCallId } = it.parts('dynamic-tool').at(-1)
    expect(tool).toBe('taploop.select')
    await it.answered(() => it.chat.addToolOutput({ tool, toolCallId, output: 'b' }))
    expect([plugin.answers, it.text()]).toEqual([[[true, 'b']], ['Done.']])
  })

  test("answers questions, and a sub-agent's approval and request", async () => {
    const it = await page(delegating, { plugins: [demo] })
    await it.chat.sendMessage({ text: 'Paint' })
    const { toolName: tool, toolCallId } = it.parts('dynamic-tool').at(-1)
    const output = [{ selected: ['Blue'] }]
    await it.answered(() => it.chat.addToolOutput({ tool, toolCallId, output }))
    expect(JSON.stringify(it.model.requests[1].messages.at(-1))).toContain('Blue')
    for (const name of ['Write', 'taploop.confirm']) {
      expect(it.waiting()).toMatchObject([{ toolName: name }])
      expect(it.waiting()[0].approval.descriptor.message).toContain('paint')
      await it.respond({ approved: true })
    }
    expect([readdirSync(it.cwd), it.text()]).toEqual([['a'], ['Done.']])
    expect(new Set(it.states())).toEqual(new Set(['output-available']))
  })

  test('a plan is sent back with a reason, and then accepted', async () => {
    const it = await page(planning.steps, { settings: planning.settings })
    await it.chat.sendMessage({ text: 'Plan' })
    await it.respond({ approved: false, reason: 'Shorter.' })
    expect(JSON.stringify(it.model.requests[1].messages)).toContain('Shorter.')
    expect(it.waiting()).toMatchObject([{ toolName: 'taploop.plan', input: { plan: 'Two.' } }])
    await it.respond({ approved: true })
    expect(it.text()).toEqual(['Done.'])
  })

  test("a no to a plugin's confirm shows as denied", async () => {
    const plugin = asking(ui => ui.confirm('Sure?'))
    const it = await page(['Done.'], { plugins: [plugin] })
    await it.chat.sendMessage({ text: 'Deploy' })
    await it.respond({ approved: false })
    expect([plugin.answers, it.states()]).toEqual([[false], ['output-denied']])
  })

  test("a call that asks has its display's title", async () => {
    const it = await page([call('Show', {})], {
      plugins: [demo],
      settings: { permissions: { ask: ['Show'] } },
    })
    await it.chat.sendMessage({ text: 'Show' })
    expect(it.waiting()).toMatchObject([{ title: 'Report' }])
  })

  test('stop() interrupts the turn, and the chat goes on', async () => {
    const { step, asked, stopped } = hanging()
    const { chat, text } = await page([step, 'Here.'])
    const sent = chat.sendMessage({ text: 'Wait' })
    await asked
    await Promise.all([chat.stop(), sent, stopped])
    await chat.sendMessage({ text: 'Hello?' })
    expect(text()).toEqual(['Here.'])
  })

  test('a failed turn is an error', async () => {
    const { chat } = await page([])
    await chat.sendMessage({ text: 'Hi' })
    expect([chat.status, chat.error.message]).toEqual([
      'error',
      expect.stringContaining('no reply'),
    ])
  })

  test('a reply that is retried is taken away, or marked where it cannot be', async () => {
    const { chat, text, parts } = await page([breakingOff, 'Whole.'])
    await chat.sendMessage({ text: 'Hi' })
    const expected = sdkVersion === 7 ? [['Whole.'], 0] : [['Half a repl', 'Whole.'], 1]
    expect([text(), parts('data-withdrawn').length]).toEqual(expected)
  })

  test('an image reaches the model, and an address is not fetched', async () => {
    const { chat, model } = await page(['Seen.'])
    const send = url => chat.sendMessage({ files: [{ type: 'file', mediaType: 'image/png', url }] })
    const png =
      'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
    await send(`data:image/png;base64,${png}`)
    expect(chat.error).toBeUndefined()
    expect(JSON.stringify(model.requests[0].messages)).toContain(png)
    await send('http://localhost/a.png')
    expect(chat.error.message).toContain('as base64')
  })
})
