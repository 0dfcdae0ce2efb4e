import { join } from 'node:path'
import { alone } from '../harness/scaling.mjs'
import { embeddings, installEmbeddings } from '../recall/embeddings.mjs'
import { readQuestions, sets, squeezed } from '../recall/questions.mjs'
import { draftsOf, resumed } from '../recall/replay.mjs'

const cases = sets.flatMap(set => [`${set} words`, `${set} embeddings`])

export default {
  ...alone,
  about:
    'How often `Recall` has the answer in one of the five excerpts that it gives, in the recorded sessions after a compaction. Each question is the query as it stands. The questions are model-labelled, and the rankers were tuned on the set `tuning` alone.',
  needsRecordings: true,
  caseTitle: 'Questions and ranker',
  cases,
  columns: {
    questions: 'Questions',
    rate: 'Found, %',
    same: "In the source's words, %",
    reworded: 'In other words, %',
    chars: 'Characters in the five, mean',
    mostChars: 'Most',
  },
  targets: cases.map(each => ({
    text: `missed, %, ${each}`,
    value: ({ own }) => 100 - own('rate', each),
    must: 15,
  })),

  prepare: ({ size }) => size.endsWith('embeddings') && installEmbeddings(),

  async sample({ run }) {
    const { answered } = (await run()).figures
    for (const { isFound, question } of answered) if (!isFound) console.error(`missed: ${question}`)
    const rateOf = list => (100 * list.filter(({ isFound }) => isFound).length) / list.length
    const sizes = answered.map(({ chars }) => chars)
    return {
      chars: sizes.reduce((a, b) => a + b) / sizes.length,
      mostChars: Math.max(...sizes),
      questions: answered.length,
      rate: rateOf(answered),
      same: rateOf(answered.filter(({ reworded }) => !reworded)),
      reworded: rateOf(answered.filter(({ reworded }) => reworded)),
    }
  },

  async measure({ recordings, size, home, project }) {
    const [set, ranker] = size.split(' ')
    const answered = []
    const byRecording = Map.groupBy(readQuestions(set, recordings), ({ recording }) => recording)
    for (const [name, questions] of byRecording) {
      const plugins = ranker === 'embeddings' ? [await embeddings()] : []
      const drafts = draftsOf(join(recordings, name))
      const { search, close } = await resumed([drafts], { home, project, plugins })
      for (const { question, reworded, answers } of questions) {
        const five = (await search(question)).slice(0, 5)
        const isFound = five.some(text => answers.some(answer => squeezed(text).includes(answer)))
        answered.push({ question, reworded, isFound, chars: five.join('').length })
      }
      await close()
    }
    return { answered }
  },
}
