import { chmodSync, readlinkSync, statSync, symlinkSync } from 'node:fs'
import fc from 'fast-check'
import { textOf } from 'taploop'
import { nextEvent } from 'taploop/testing'
import { describe, expect, test } from 'vitest'
import { deferred, never, tapping } from '../../../support/fixtures.ts'
import { edit, kinds, project, put, reasons, write } from './setup.ts'

test('a revert takes one file back exactly, and tells the model without asking it', async () => {
  const original = '\uFEFFone\r\ntwo\nthree'
  const { turn, revert, onDisk, at, model, session, events } = await project({ a: original })
  chmodSync(at('a'), 0o755)
  const { mode } = statSync(at('a'))
  const id = await turn('Go', edit('a', 'two', '2'), write('b', 'b'))
  const { messages } = session
  const asked = model.requests.length

  const outcome = await revert(id, 'a')
  expect(outcome).toMatchObject({ status: 'done', files: [{ path: at('a'), action: 'restore' }] })
  expect([onDisk('a'), statSync(at('a')).mode, onDisk('b')]).toEqual([original, mode, 'b'])
  expect(session.messages.slice(0, -1)).toEqual(messages)
  expect(textOf(session.messages.at(-1))).toContain(`restored ${JSON.stringify(at('a'))}`)
  expect(model.requests).toHaveLength(asked)
  expect(events.find(({ type }) => type === 'checkpoint.restored')).toMatchObject({
    id,
    ...outcome,
  })

  expect(await revert(id, 'a')).toMatchObject({ status: 'done', files: [] })
  expect(session.messages).toHaveLength(messages.length + 1)
})

test.each([
  ['removed', 0o600, [put('a')]],
  ['removed', 0o775, [put('a')]],
  ['removed and made anew', 0o600, [put('a'), put('a', 'new')]],
])('a file that was %s gets its mode %i back', async (_how, mode, steps) => {
  const { turn, rewind, onDisk, at } = await project({ a: 'old' })
  chmodSync(at('a'), mode)
  await rewind(await turn('Go', ...steps))
  expect([onDisk('a'), statSync(at('a')).mode & 0o777]).toEqual(['old', mode])
})

test('a mode that the user has set since stays', async () => {
  const { turn, rewind, onDisk, at } = await project({ a: 'old' })
  const id = await turn('Go', edit('a', 'old', 'new'))
  chmodSync(at('a'), 0o600)
  await rewind(id)
  expect([onDisk('a'), statSync(at('a')).mode & 0o777]).toEqual(['old', 0o600])
})

test('a dry run says what would happen, and changes nothing', async () => {
  const { turn, rewind, onDisk, events } = await project({ a: 'old', c: 'c' })
  const id = await turn('Go', edit('a', 'old', 'new'), write('b', 'b'), put('c'))
  const count = events.length
  const planned = await rewind(id, { dryRun: true })
  expect(planned.status).toBe('ready')
  expect(planned.files.map(({ action }) => action)).toEqual(['restore', 'remove', 'restore'])
  expect(kinds(planned)).toEqual(['mode'])
  expect([onDisk('a'), onDisk('b'), events.length]).toEqual(['new', 'b', count])
  expect(await rewind(id)).toEqual({ ...planned, status: 'done', undo: expect.any(String) })
})

describe('a conflict', () => {
  test.each([
    ['changed', 'mine'],
    ['removed', undefined],
  ])('over a file that the user %s stops it all, and force can be undone', async (_how, mine) => {
    const { turn, rewind, save, onDisk, session } = await project({ a: '1', b: '1' })
    const id = await turn('Go', edit('a', '1', '2'), edit('b', '1', '2'))
    const { messages } = session
    const now = () => [onDisk('a'), onDisk('b'), session.messages]
    save('b', mine)

    expect(await rewind(id)).toMatchObject({
      status: 'conflict',
      conflicts: [{ reason: 'changed' }],
    })
    expect(now()).toEqual(['2', mine, messages])
    const forced = await rewind(id, { force: true })
    expect(reasons(forced)).toEqual(['changed'])
    expect(now()).toEqual(['1', '1', []])
    await rewind(forced.undo)
    expect(now()).toEqual(['2', mine, messages])
    expect((await rewind(id)).status).toBe('conflict')
  })

  test("is found under the agent's later edit, until a revert has taken it out", async () => {
    const { turn, rewind, save, onDisk } = await project({ a: '0' })
    const first = await turn('One', edit('a', '0', '1'))
    const second = await turn('Two', edit('a', '1', '2'))
    save('a', '2 mine')
    await turn('Three', edit('a', '2', '3'))
    expect(reasons(await rewind(first))).toEqual(['changed'])
    await rewind(second, { force: true })
    expect(await rewind(first)).toMatchObject({ status: 'done', conflicts: [] })
    expect(onDisk('a')).toBe('0')
  })

  test("keeps a revert from undoing a later turn's work", async () => {
    const { turn, revert, onDisk } = await project({ a: '0' })
    const first = await turn('One', edit('a', '0', '1'))
    const second = await turn('Two', edit('a', '1', '2'))
    expect(reasons(await revert(first, 'a'))).toEqual(['later_turn'])
    await revert(second, 'a')
    await revert(first, 'a')
    expect(onDisk('a')).toBe('0')
  })

  test('is a link that now points elsewhere, and force goes to the file that was changed', async () => {
    const { turn, revert, at, save, onDisk } = await project({ a: 'old', b: 'new' })
    symlinkSync('a', at('link'))
    const id = await turn('Go', edit('link', 'old', 'new'))
    save('link')
    symlinkSync('b', at('link'))
    expect(reasons(await revert(id, 'link'))).toEqual(['link'])
    await revert(id, 'link', { force: true })
    expect([onDisk('a'), onDisk('b'), readlinkSync(at('link'))]).toEqual(['old', 'new', 'b'])
  })

  test("is a link in a file's place, which not even force follows", async () => {
    const { turn, rewind, at, save, onDisk } = await project({ other: 'same' })
    const id = await turn('Go', write('a', 'same'))
    save('a')
    symlinkSync('other', at('a'))
    expect(reasons(await rewind(id))).toEqual(['link'])
    expect(kinds(await rewind(id, { force: true }))).toEqual(['link'])
    expect(onDisk('other')).toBe('same')
  })
})

describe('a rewind that cannot finish puts back what it has written', () => {
  async function stopped(prepare, onSecond = () => {}) {
    let watching = false
    const watcher = tapping('watcher', hooks =>
      hooks.record.tap('watch', ({ type, path }) => {
        if (watching && type === 'checkpoint.before' && path === made.at('b')) onSecond(made)
      }),
    )
    const made = await project({ a: '1', b: '1' }, { plugins: [watcher] })
    const id = await made.turn('Go', edit('a', '1', '2'), edit('b', '1', '2'), write('c', '2'))
    const { messages } = made.session
    prepare(made)
    watching = true
    const { code, message } = await made.rewind(id).catch(error => error)
    expect(message).toContain('Nothing was changed.')
    expect(made.session.messages).toEqual(messages)
    return [code, ...['a', 'b', 'c'].map(name => made.onDisk(name))]
  }

  test('at a read-only file', async () => {
    const left = await stopped(({ at }) => chmodSync(at('b'), 0o444))
    expect(left).toEqual(['file_read_only', '2', '2', '2'])
  })

  test('at a file that is saved meanwhile', async () => {
    const left = await stopped(
      () => {},
      ({ save }) => save('b', 'mine'),
    )
    expect(left).toEqual(['file_changed', '2', 'mine', '2'])
  })

  test('at an interrupt', async () => {
    const left = await stopped(
      () => {},
      ({ session }) => void session.interrupt(),
    )
    expect(left).toEqual(['turn_ended', '2', '2', '2'])
  })
})

test('a rewind is refused during a turn, and input waits for one', async () => {
  const { turn, rewind, session, model, onDisk } = await project({ a: 'old' })
  const id = await turn('Go', edit('a', 'old', 'new'))
  const asked = deferred()
  model.add(() => {
    asked.resolve()
    return never()
  })
  void session.send('Wait')
  await asked.promise
  await expect(rewind(id)).rejects.toMatchObject({ code: 'session_busy' })
  expect((await rewind(id, { dryRun: true })).status).toBe('ready')
  await session.interrupt()

  const started = nextEvent(session, 'turn.started')
  const rewound = rewind(id)
  await started
  model.add(() => `It is ${onDisk('a')}.`)
  expect((await session.send('Next')).text).toBe('It is old.')
  expect((await rewound).status).toBe('done')
  expect(session.messages.map(textOf)).toEqual(['Next', 'It is old.'])
})

test('a rewind is refused while an agent in the background is changing a file', async () => {
  const [entered, release] = [deferred(), deferred()]
  let main
  const grab = tapping('grab', (_hooks, { agent }) => {
    main = agent
  })
  const duringPut = () => {
    entered.resolve()
    return release.promise
  }
  const { turn, rewind, model, onDisk } = await project(
    { a: 'old' },
    { plugins: [grab], duringPut },
  )
  const id = await turn('Go')
  model.add(put('a', 'new'), 'Done.')
  const message = { role: 'user', content: [{ type: 'text', text: 'Sub-task' }] }
  const ended = main.spawn().claim(child => child.append({ type: 'message', message }))
  await entered.promise
  await expect(rewind(id, { force: true })).rejects.toMatchObject({ code: 'session_busy' })
  release.resolve()
  await ended
  await rewind(id)
  expect(onDisk('a')).toBe('old')
})

test('bad arguments are named', async () => {
  const { turn, rewind, revert } = await project()
  const id = await turn('Go')
  await expect(rewind('other')).rejects.toMatchObject({ code: 'unknown_checkpoint' })
  await expect(rewind(id, { what: 'all' })).rejects.toMatchObject({ code: 'invalid_arguments' })
  await expect(revert(id, 'a')).rejects.toMatchObject({ code: 'not_changed' })
})

test('any rewind gives the exact earlier bytes or a conflict, and loses nothing', async () => {
  const names = ['a', 'b', 'c']
  const bytes = fc.option(fc.uint8Array({ maxLength: 3, max: 2 }), { nil: undefined, freq: 5 })
  const name = fc.constantFrom(...names)
  const step = fc.oneof(
    {
      weight: 3,
      arbitrary: fc.record({ puts: fc.array(fc.tuple(name, bytes), { maxLength: 3 }) }),
    },
    { weight: 2, arbitrary: fc.record({ user: name }) },
    { weight: 2, arbitrary: fc.record({ back: fc.nat(), force: fc.boolean() }) },
  )
  const met = { clean: 0, conflict: 0, forced: 0 }

  const holds = async steps => {
    const { turn, rewind, save, onDisk, session, engine } = await project({ a: 'start' })
    const disk = () => Object.fromEntries(names.map(each => [each, onDisk(each, 'hex')]))
    /** Each turn's history before it, and each file before each change that it made. */
    const turns = []
    /** When the user wrote each of their contents, which are all different. */
    const written = new Map()

    for (const [time, { puts, user, back, force }] of steps.entries()) {
      const [start, { messages }] = [disk(), session]
      if (user) {
        save(user, `user ${time}`)
        written.set(onDisk(user, 'hex'), time)
      } else if (puts) {
        const [now, changes] = [{ ...start }, []]
        for (const [path, content] of puts) {
          const hex = content && Buffer.from(content).toString('hex')
          if (now[path] !== hex) changes.push([path, now[path]])
          now[path] = hex
        }
        const id = await turn(`Turn ${time}`, ...puts.map(each => put(...each)))
        turns.push({ id, time, messages, changes })
      } else if (turns.length > 0) {
        const since = turns.slice(back % turns.length)
        const [target] = since
        const earliest = since.flatMap(({ changes }) => changes).reverse()
        const wanted = { ...start, ...Object.fromEntries(earliest) }
        const moved = names.filter(each => wanted[each] !== start[each])
        const { status, conflicts, undo } = await rewind(target.id, { force })

        const usersSince = [...written.values()].some(when => when > target.time)
        if (!usersSince) expect(conflicts).toEqual([])
        if (moved.some(each => written.get(start[each]) > target.time))
          expect(conflicts).not.toEqual([])
        expect(status).toBe(conflicts.length > 0 && !force ? 'conflict' : 'done')
        expect(disk()).toEqual(status === 'done' ? wanted : start)
        expect(session.messages).toEqual(status === 'done' ? target.messages : messages)
        if (undo)
          turns.push({ id: undo, time, messages, changes: moved.map(each => [each, start[each]]) })
        met[status === 'conflict' ? status : conflicts.length > 0 ? 'forced' : 'clean']++
      }
    }
    await engine.close()
  }
  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 16 }), holds), {
    seed: 5,
    numRuns: 40,
  })
  expect(Math.min(...Object.values(met))).toBeGreaterThan(3)
})
