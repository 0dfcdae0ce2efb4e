import { batch, call, resultsOf } from 'taploop/testing'

/** The replies of a model that fixes the sample project. Its last one reads the real result. */
export const fixMedian = [
  { text: 'I will run the tests to see what fails.', ...call('Bash', { command: 'node --test' }) },
  {
    text: 'The median is wrong. I will find the code.',
    ...batch(
      call('Glob', { pattern: '**/*.js' }),
      call('Grep', { pattern: 'function median', output_mode: 'content' }),
    ),
  },
  call('Read', { file_path: 'src/stats.js' }),
  {
    text: 'sort() compares as text, so 100 comes before 9.',
    ...call('Edit', {
      file_path: 'src/stats.js',
      old_string: '.sort()',
      new_string: '.sort((a, b) => a - b)',
    }),
  },
  call('Bash', { command: 'node --test' }),
]

export function conclude(request) {
  return resultsOf(request).at(-1).details?.exitCode === 0
    ? 'median() sorted numbers as text. src/stats.js:6 now compares them as numbers, and the tests pass.'
    : 'The tests still fail.'
}
