// A set of questions is a file questions/NAME.jsonl, which holds no recorded text. Each line is
//   { "recording": "large-session.jsonl", "question": "…", "reworded": true,
//     "answers": [{ "line": 34, "start": 12, "end": 80 }] }
// `reworded` says that the question is in other words than the source's. An answer is a span of 20
// to 150 characters in `textOf` a line, counted from 1. An excerpt is right if it holds the text of
// any answer, so a second copy of a file counts, and another part of a long result does not.
//
// To write a set, put `"quote": "…"` in the place of each `start` and `end`, and run
//   node test/bench/recall/questions.mjs RECORDINGS DRAFT > test/bench/recall/questions/NAME.jsonl
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const folder = fileURLToPath(new URL('questions', import.meta.url))

export const sets = readdirSync(folder).map(name => name.replace(/\.jsonl$/, ''))

const linesOf = path =>
  readFileSync(path, 'utf8')
    .split('\n')
    .map(line => (line.trim() ? JSON.parse(line) : undefined))

/** What a line of pi says, thinks, gives to a tool or gets from one. */
export function textOf(entry) {
  const { content = [] } = entry?.message ?? {}
  if (typeof content === 'string') return content
  const texts = part => part.text ?? part.thinking ?? Object.values(part.arguments ?? {})
  return content.flatMap(texts).join('\n')
}

export const squeezed = text => text.replace(/\s+/g, ' ').trim()

/** The questions of a file, each with what `convert` makes of an answer and its line's text. */
function withAnswers(path, recordings, convert) {
  const questions = linesOf(path).filter(Boolean)
  const names = [...new Set(questions.map(({ recording }) => recording))]
  const lines = new Map(names.map(name => [name, linesOf(join(recordings, name))]))
  return questions.map(each => ({
    ...each,
    answers: each.answers.map(answer =>
      convert(answer, textOf(lines.get(each.recording)[answer.line - 1])),
    ),
  }))
}

/** A set, with the text of each answer. */
export const readQuestions = (set, recordings) =>
  withAnswers(join(folder, `${set}.jsonl`), recordings, ({ line, start, end }, text) => {
    if (end > text.length) throw new Error(`The set ${set} is about another line ${line}.`)
    return squeezed(text.slice(start, end))
  })

function spanOf({ line, quote }, text) {
  const words = squeezed(quote).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
  const found = new RegExp(words.replaceAll(' ', '\\s+')).exec(text)
  if (!found) throw new Error(`Line ${line} does not hold: ${quote}`)
  if (quote.length < 20 || quote.length > 150) throw new Error(`Not 20 to 150 characters: ${quote}`)
  return { line, start: found.index, end: found.index + found[0].length }
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const each of withAnswers(process.argv[3], process.argv[2], spanOf))
    console.log(JSON.stringify(each))
