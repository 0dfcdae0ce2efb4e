// Finds the plugins that the package offers, and reads what their source says of them.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join, posix } from 'node:path'
import { isKit, keyOf, nodesOf, root, sources, under } from './sources.mjs'
import { membersOf, typeOf } from './types.mjs'

const valueKinds = /^(VariableDeclarator|FunctionDeclaration)$/
const catalogue = 'marketplace/first-party'

/** Each plugin's `name`, `doc`, `origin`, `options`, `create`, and the `files` that it is made of. */
export async function findPlugins(load) {
  const exported = await Promise.all(['plugins', 'marketplace'].map(each => exportsOf(each, load)))
  const folders = existsSync(join(root, catalogue)) ? readdirSync(join(root, catalogue)).sort() : []
  const installable = await Promise.all(folders.map(name => entryOf(`${catalogue}/${name}`, load)))
  return [...exported.flat(), ...installable.flat()]
}

async function exportsOf(folder, load) {
  const files = under(folder).filter(({ path }) => !path.startsWith(catalogue))
  return Object.entries(await load(`${folder}/index.ts`)).flatMap(([name, create]) => {
    // One that needs arguments, such as `toolPlugin`, makes its caller's plugin.
    const shape = create?.pluginName ? `const ${name}\\b` : `function ${name}\\(\\): Plugin\\b`
    const declares = new RegExp(`^export ${shape}`, 'm')
    const found = files.find(({ text }) => declares.test(text))?.declaration(name, valueKinds)
    if (!found) return []
    const origin = `\`${name}()\`${folder === 'plugins' ? '' : ` from \`taploop/${folder}\``}`
    const own = posix.dirname(found.source.path)
    return described(found, {
      name: create.pluginName ?? create().name,
      origin,
      create,
      schema: create.schema,
      files: withShared(under(own).filter(file => files.includes(file))),
    })
  })
}

/** A catalogue entry that has code. */
async function entryOf(folder, load) {
  const manifest = join(root, folder, 'package.json')
  if (!existsSync(manifest)) return []
  const { name, description, main, exports } = JSON.parse(readFileSync(manifest, 'utf8'))
  const source = [exports?.['.'] ?? exports, main, 'index.ts', 'index.mjs', 'index.js']
    .map(path => typeof path === 'string' && sources.get(posix.join(folder, path)))
    .find(Boolean)
  if (!source) return []
  const { default: made, schema = made.schema } = await load(source.path)
  const statement = source.statements.find(({ type }) => type === 'ExportDefaultDeclaration')
  const node = statement.declaration
  const found = (node.type === 'Identifier' && source.declaration(node.name, valueKinds)) || {
    source,
    node,
    doc: source.docOf(statement),
  }
  return described(
    { ...found, doc: found.doc || description },
    {
      name: made.pluginName ?? (typeof made === 'function' ? name : made.name),
      origin: `\`taploop install ${name}\``,
      create: typeof made === 'function' ? made : () => made,
      schema,
      files: under(folder),
      installable: true,
    },
  )
}

function withShared(own) {
  const files = new Set(own)
  for (const { imports } of files)
    for (const path of imports) if (isKit(path)) files.add(sources.get(path))
  return [...files]
}

function described({ source, node, doc }, plugin) {
  const value = node.init ?? node
  const typed = node.id?.typeAnnotation?.typeAnnotation ?? value
  const [parameter] = value.params ?? []
  const type =
    typed.typeArguments?.params[0] ?? (parameter?.left ?? parameter)?.typeAnnotation?.typeAnnotation
  const members = membersOf(type, source)
  const options = Object.entries(plugin.schema?.properties ?? {}).map(([name, schema]) =>
    optionOf(
      name,
      schema,
      members.find(member => member.name === name),
    ),
  )
  return { ...plugin, doc, options }
}

function optionOf(name, schema, member) {
  const doc = member?.doc || schema.description || ''
  const [, meaning = doc, stated] = /^(.*?) ?(?:Default|Omitted): (.*?)\.?$/.exec(doc) ?? []
  const written = member?.type && member.source.text.slice(member.type.start, member.type.end)
  return {
    name,
    type:
      typeOf(schema) ||
      (member?.type?.type === 'TSFunctionType' ? 'function' : written?.replace('readonly ', '')),
    default: stated ?? ('default' in schema ? `\`${JSON.stringify(schema.default)}\`` : ''),
    doc: meaning,
  }
}

/** The names of the tools that are written out in these files, whenever they come to be offered. */
export function toolsIn(files) {
  return files
    .filter(({ text }) => /\binputSchema[:,]/.test(text))
    .flatMap(({ statements }) => nodesOf(statements, 'ObjectExpression'))
    .filter(({ properties }) => properties.some(each => keyOf(each) === 'inputSchema'))
    .flatMap(({ properties }) => properties.find(each => keyOf(each) === 'name')?.value.value ?? [])
}
