import assert from 'node:assert/strict'
import { test } from 'node:test'
import { mean, median } from '../src/stats.js'

test('mean', () => {
  assert.equal(mean([1, 2, 6]), 3)
})

test('median', () => {
  assert.equal(median([4, 1, 3, 2]), 2.5)
  assert.equal(median([100, 9, 10]), 10)
})
