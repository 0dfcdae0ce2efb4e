import { expect, test } from 'vitest'
import { openCatalogue } from '../../../marketplace/catalogues/index.ts'
import { npmRegistry, serve, testJob } from '../support.ts'

const keywords = ['taploop-plugin', 'git']
const guard = { name: '@acme/guard', description: 'Guards commits', keywords }

async function opened() {
  const registry = await npmRegistry([
    { ...guard, version: '1.2.0' },
    { ...guard, version: '1.10.0', peerDependencies: { taploop: '^0.1.0' } },
    { name: 'left-pad', version: '1.0.0', description: 'Guards nothing' },
    { name: 'broken', version: 'one', keywords },
  ])
  return { ...registry, catalogue: await openCatalogue({ type: 'npm' }, testJob(registry)) }
}

test('search lists the packages with the keyword that match every word', async () => {
  const { catalogue, requests } = await opened()
  expect(await catalogue.search(['guards'])).toMatchObject([
    { name: guard.name, keywords: ['git'] },
  ])
  expect(requests[0].path).toContain('text=keywords:taploop-plugin')
  expect(await catalogue.search(['guards', 'nothing'])).toEqual([])
  expect(catalogue.skipped).toEqual([expect.stringMatching(/^broken: /)])
})

test('find gives each version with its hash, the newest first', async () => {
  const { catalogue, served } = await opened()
  const { integrity } = served[guard.name].versions['1.10.0'].dist
  const source = { type: 'npm', package: guard.name, version: '1.10.0' }
  expect((await catalogue.find(guard.name)).releases).toMatchObject([
    { version: '1.10.0', source, integrity, taploop: '^0.1.0' },
    { version: '1.2.0' },
  ])
})

test('find gives pre-releases too', async () => {
  const { catalogue, publish } = await opened()
  publish({ ...guard, version: '2.0.0-beta.1' })
  const { releases } = await catalogue.find(guard.name)
  expect(releases.map(({ version }) => version)).toEqual(['2.0.0-beta.1', '1.10.0', '1.2.0'])
})

test('a word is never an option', async () => {
  const { catalogue, requests } = await opened()
  expect(await catalogue.search(['--version'])).toEqual([])
  expect(requests.at(-1).path).toContain('text=--version')
})

test('a package that is not for Taploop is not found', async () => {
  const { catalogue } = await opened()
  for (const name of ['left-pad', 'absent', '../-/v1/search'])
    expect(await catalogue.find(name)).toBeUndefined()
})

test("an address's registry is asked, and is not sent another's token", async () => {
  const usual = await npmRegistry()
  const { url, requests } = await opened()
  const npm = { ...usual.npm, [`${usual.url.slice(5)}/:_authToken`]: 'secret' }
  const catalogue = await openCatalogue({ type: 'npm', registry: `${url}/` }, testJob({ npm }))
  expect((await catalogue.find(guard.name)).releases[0].source.registry).toBe(`${url}/`)
  expect(requests[0].headers.authorization).toBeUndefined()
  expect(usual.requests).toEqual([])
})

test('a registry that refuses is an error, not an empty catalogue', async () => {
  const { url } = await serve((_request, response) => response.writeHead(403).end('{}'))
  const job = testJob({ npm: { noProxy: '127.0.0.1' } })
  const catalogue = await openCatalogue({ type: 'npm', registry: url }, job)
  await expect(catalogue.find('a')).rejects.toMatchObject({ code: 'npm_failed' })
})

test('a registry that matches names only, as Verdaccio does, can be searched', async () => {
  const objects = [{ package: { ...guard, maintainers: [], 'dist-tags': { latest: '1.0.0' } } }]
  const { url } = await serve((request, response) =>
    response.end(JSON.stringify({ objects: request.url.includes('text=guard') ? objects : [] })),
  )
  const job = testJob({ npm: { noProxy: '127.0.0.1' } })
  const catalogue = await openCatalogue({ type: 'npm', registry: url }, job)
  expect(await catalogue.search(['guard'])).toMatchObject([{ releases: [{ version: '1.0.0' }] }])
})
