import { AMAZON_BEDROCK_MODELS } from '@earendil-works/pi-ai/providers/amazon-bedrock.models'
import { knownModels } from 'taploop/kit/models'
import { expect, test } from 'vitest'
import { knownModels as built } from '../../../dist/plugins/models/lib/index.js'
import { knownFacts } from '../../../plugins/models/models/catalogue.ts'

const arn = 'arn:aws:bedrock:eu-west-1:123456789012'

test.each([
  ['anthropic', 'claude-sonnet-5-6', undefined, 1e6, 2],
  ['anthropic', 'anthropic.claude-sonnet-5-6', undefined, 1e6, 2.2],
  ['bedrock', 'global.anthropic.claude-sonnet-5-6', 'eu-west-1', 1e6, 2],
  ['bedrock', 'apac.anthropic.claude-haiku-4-5-20251001-v1:0:200k', 'ap-south-1', 200_000, 1.1],
  ['bedrock', `${arn}:inference-profile/eu.anthropic.claude-opus-4-6-v1`, 'eu-west-1', 1e6, 5.5],
  ['bedrock', `${arn}:application-inference-profile/a1b2`, 'eu-west-1', undefined, undefined],
  ['bedrock', 'us-gov.anthropic.claude-sonnet-5-6', 'us-gov-west-1', 1e6, undefined],
  ['vertex', 'claude-haiku-4-5@20251001', 'global', 200_000, 1],
  ['vertex', 'claude-sonnet-4-5@20250929', 'europe-west1', 200_000, 3.3],
  ['foundry', 'claude-sonnet-5-6', undefined, 1e6, 2],
  ['azure-openai', 'gpt-6.2-sol', undefined, 272_000, 2],
  ['openai', 'gpt-5.4-mini', undefined, 272_000, 0.75],
  ['gemini', 'gemini-flash-latest', undefined, 1_048_576, 1.5],
  ['qwen', 'qwen4-max', undefined, 1e6, undefined],
  ['vllm', 'claude-sonnet-5-6', undefined, undefined, undefined],
  ['constructor', 'name', undefined, undefined, undefined],
])('at %s, %s in %s has the window %s and costs %s', (provider, model, region, window, input) => {
  const facts = knownFacts({ provider, model, region })
  expect([facts?.contextWindow, facts?.price?.input]).toEqual([window, input])
})

test("each id of Claude at Bedrock gets the catalogue's own figures for it", () => {
  // Opus 4.1 came before regions had a price of their own.
  const listed = Object.values(AMAZON_BEDROCK_MODELS).filter(({ id }) =>
    /claude-(?!opus-4-1)/.test(id),
  )
  expect(listed.length).toBeGreaterThan(50)
  for (const { id, contextWindow, cost } of listed) {
    const { tiers: [{ inputTokensAbove: tokens, ...dearer } = {}] = [], ...rates } = cost
    const price = { ...rates, ...(tokens && { above: { tokens, ...dearer } }) }
    expect(knownFacts({ provider: 'bedrock', model: id }), id).toMatchObject({
      contextWindow,
      price,
    })
  }
})

test('the build has the same table', () => {
  expect(built).toEqual(knownModels)
})
