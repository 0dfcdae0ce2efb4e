import type { Command } from 'taploop/kit'
import { schedules } from './schedules.ts'
import { invalid } from './times.ts'
import { listing, timing } from './wording.ts'

const usage = `Write one of these:
/cron
/cron add 0 9 * * 1-5 tz=Europe/Berlin Summarise the new issues
/cron add 2030-03-01T09:00 Remind me of the release
/cron remove ID`
/** A nickname, one time, or five fields. Then a time zone, if any, and the prompt. */
const adding =
  /^add\s+(@\w{1,20}|\d{4}-\S{1,40}|(?:\S{1,200} +){4}\S{1,200})(?:\s+tz=(\S{1,200}))?(?:\s+(.*))?$/s
const isListing = (args: string): boolean => /^(list)?$/.test(args.trim())

/** `/cron`, which lists, adds and removes. */
export const cronCommand: Command = {
  name: 'cron',
  description: 'List, add or remove scheduled prompts.',
  argumentHint: '[add WHEN [tz=ZONE] PROMPT | remove ID]',
  access: args => (isListing(args) ? 'read' : 'use'),
  async run(args, agent) {
    if (isListing(args)) return listing(schedules.of(agent).list())
    const [, id] = /^remove\s+(\S+)$/.exec(args.trim()) ?? []
    if (id) return `Removed ${(await schedules.of(agent).remove(id)).id}.`
    const [, when, timezone, prompt = ''] = adding.exec(args.trim()) ?? []
    if (!when) throw invalid(usage)
    const added = await schedules.of(agent).add({ when, timezone, prompt }, 'user')
    return `Scheduled as ${added.id}. ${timing(added)}`
  },
}
