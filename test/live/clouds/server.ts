// The four clouds on loopback, written from their SDKs' sources and from the specifications of
// Signature Version 4 and of AWS's event stream. It checks path and credentials itself, and has the
// strict scripted server check the body and write the reply.
import assert from 'node:assert/strict'
import { createHash, createHmac } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { crc32 } from 'node:zlib'
import { onTestFinished } from 'vitest'
import { testServer } from '../../support/sample-task.ts'

export const aws = {
  accessKeyId: 'AKIDDUMMY',
  secretAccessKey: 'dummy/secret+0123456789',
  sessionToken: 'dummy-session',
}
export const key = 'dummy-key-0123456789'
export const token = 'eyJhbGciOiJub25lIn0.eyJkdW1teSI6MX0.dummy'

const sha256 = data => createHash('sha256').update(data).digest('hex')
const hmac = (secret, data) => createHmac('sha256', secret).update(data).digest()
const escaped = part =>
  encodeURIComponent(part).replace(
    /[!'()*]/g,
    c => `%${c.charCodeAt(0).toString(16).toUpperCase()}`,
  )

function isSigned({ headers, url }, raw) {
  const [, scope, names, signature] =
    /^AWS4-HMAC-SHA256 Credential=AKIDDUMMY\/(\d{8}\/eu-west-1\/bedrock\/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$/.exec(
      headers.authorization,
    ) ?? []
  if (!scope || !/\bhost;.*x-amz-date;x-amz-security-token/.test(names)) return false
  const lines = names.split(';').map(name => `${name}:${headers[name]}\n`)
  const path = url.split('/').map(escaped).join('/')
  const canonical = ['POST', path, '', lines.join(''), names, sha256(raw)].join('\n')
  const signed = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, sha256(canonical)].join('\n')
  const secret = scope.split('/').reduce(hmac, `AWS4${aws.secretAccessKey}`)
  return hmac(secret, signed).toString('hex') === signature
}

function frame(headers, payload) {
  const head = Buffer.concat(
    Object.entries(headers).flatMap(([name, value]) =>
      [[name.length], name, [7, 0, value.length], value].map(part => Buffer.from(part)),
    ),
  )
  const all = Buffer.concat([
    Buffer.alloc(12),
    head,
    Buffer.from(JSON.stringify(payload)),
    Buffer.alloc(4),
  ])
  all.writeUInt32BE(all.length, 0)
  all.writeUInt32BE(head.length, 4)
  all.writeUInt32BE(crc32(all.subarray(0, 8)), 8)
  all.writeUInt32BE(crc32(all.subarray(0, -4)), all.length - 4)
  return all
}

/** A server-sent event as Bedrock frames it. */
function framed(data) {
  const { type, error } = JSON.parse(data)
  if (type === 'error')
    return frame(
      { ':message-type': 'exception', ':exception-type': error.type },
      { message: error.message },
    )
  const bytes = Buffer.from(data).toString('base64')
  return frame({ ':message-type': 'event', ':event-type': 'chunk' }, { bytes })
}

const isBearer = ({ headers }, secret) => headers.authorization === `Bearer ${secret}`
const atAzure = header => request =>
  request.headers[header]
    ? request.headers[header] === key && !request.headers.authorization
    : isBearer(request, token)

/** `inBody` is the cloud's name for the older version, where the version is in the body. */
const routes = {
  bedrock: {
    path: /^\/model\/([^/]+)\/invoke-with-response-stream$/,
    admits: (request, raw) => isBearer(request, key) || isSigned(request, raw),
    inBody: 'bedrock-2023-05-31',
  },
  vertex: {
    path: /^\/v1\/projects\/acme\/locations\/eu-west-1\/publishers\/anthropic\/models\/([^/]+):streamRawPredict$/,
    admits: request => isBearer(request, key) || isBearer(request, token),
    inBody: 'vertex-2023-10-16',
  },
  foundry: { path: /^\/anthropic\/v1\/messages$/, admits: atAzure('x-api-key') },
  'azure-openai': { path: /^\/openai\/v1\/responses\?api-version=v1$/, admits: atAzure('api-key') },
}

export async function cloudServer(provider, script) {
  const { path, admits, inBody } = routes[provider]
  const model = await testServer(script)
  const received = []
  let exchanges = 0

  async function answer(request, response) {
    const raw = await text(request)
    const reply = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    // Google's exchange of a workload's token for one of its own.
    if (request.url === '/token') {
      assert.equal(new URLSearchParams(raw).get('subject_token'), 'dummy-subject')
      return reply(200, { access_token: token, token_type: 'Bearer', expires_in: 3600 })
    }
    // AWS's exchange of a workload's token for a role, which comes here as to a proxy.
    if (request.url === 'http://sts.invalid/') {
      assert.equal(new URLSearchParams(raw).get('WebIdentityToken'), 'dummy-subject')
      assert.equal(++exchanges, 1)
      const fields = Object.entries({ ...aws, expiration: '2100-01-01T00:00:00Z' })
        .map(([name, value]) => [name[0].toUpperCase() + name.slice(1), value])
        .map(([name, value]) => `<${name}>${value}</${name}>`)
      const tag = 'AssumeRoleWithWebIdentity'
      return response.end(
        `<${tag}Response><${tag}Result><Credentials>${fields.join('')}</Credentials></${tag}Result></${tag}Response>`,
      )
    }
    received.push(request)
    assert.match(request.url, path)
    if (!admits(request, raw))
      return reply(401, { message: `Not valid: ${request.headers.authorization}` })
    let body = JSON.parse(raw)
    let version = request.headers['anthropic-version']
    if (inBody) {
      const { anthropic_version: named, ...rest } = body
      assert.ok(!version && !rest.model && ['2026-10-21', inBody].includes(named))
      assert.equal(rest.stream, provider === 'bedrock' ? undefined : true)
      body = { ...rest, model: decodeURIComponent(path.exec(request.url)[1]), stream: true }
      version = named === inBody ? '2023-06-01' : named
    }
    const stop = new AbortController()
    response.on('close', () => stop.abort())
    const inner = await fetch(`${model.url}/v1/${version ? 'messages' : 'responses'}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'anthropic-version': version ?? '' },
      body: JSON.stringify(body),
      signal: stop.signal,
    })
    if (!inner.ok) return reply(inner.status, await inner.json())
    const isFramed = provider === 'bedrock'
    const type = isFramed ? 'application/vnd.amazon.eventstream' : 'text/event-stream'
    response.writeHead(200, { 'content-type': type })
    let rest = ''
    for await (const chunk of inner.body.pipeThrough(new TextDecoderStream())) {
      const events = (rest + chunk).split('\n\n')
      rest = events.pop()
      for (const event of events)
        response.write(isFramed ? framed(/^data: (.*)/m.exec(event)[1]) : `${event}\n\n`)
    }
    response.end()
  }

  const server = createServer((request, response) =>
    answer(request, response).catch(error => {
      response.statusCode = 400
      response.end(JSON.stringify({ message: error.message }))
    }),
  ).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const url = `http://127.0.0.1:${server.address().port}`
  return { url, baseUrl: provider === 'vertex' ? `${url}/v1` : url, received, model }
}
