import { createHash } from 'node:crypto'
import { packagesIn, type RegistryIndex, type RegistryPackage } from './format.ts'

export const pageFile = 'index.html'

/** Sets a page that publishing may rewrite apart from one that a person wrote. */
export const generatorTag = '<meta name="generator" content="taploop-registry">'

const style = `
:root { color-scheme: light dark; --text: #1b1f24; --quiet: #555e68; --back: #fff; --box: #f1f3f5; --line: #d5dae0; --link: #0a58ca }
@media (prefers-color-scheme: dark) {
  :root { --text: #e8ebee; --quiet: #a3adb8; --back: #14171a; --box: #23282e; --line: #3a424b; --link: #80b6ff }
}
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; font: 1rem/1.5 system-ui, sans-serif; color: var(--text); background: var(--back); overflow-wrap: anywhere }
article { border-top: 1px solid var(--line); padding: 1.25rem 0 }
h2, p { margin: 0 0 .5rem }
h2 { font-size: 1.2rem }
small, summary { color: var(--quiet); font-size: .875rem; font-weight: normal }
pre { margin: .5rem 0 1rem; padding: .6rem .8rem; border-radius: 6px; background: var(--box); white-space: pre-wrap; user-select: all }
a { color: var(--link) }
`

/** The files do not know where they will be served from. */
const script = `
document.getElementById('address').textContent = new URL('.', location.href).href
`

const allowed = (source: string): string =>
  `'sha256-${createHash('sha256').update(source).digest('base64')}'`

const escaped = (text: string): string =>
  text.replace(/[&<>"']/g, character => `&#${character.charCodeAt(0)};`)

/** A page for browsing a registry. It needs no other file. */
export async function pageOf(index: RegistryIndex): Promise<string> {
  const { packages } = await packagesIn(index)
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
${generatorTag}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${allowed(style)}; script-src ${allowed(script)}">
<title>${escaped(index.name)}: a Taploop registry</title>
<style>${style}</style>
</head>
<body>
<h1>${escaped(index.name)}</h1>
<p>A Taploop registry of ${counted(packages.length, 'package')}. Add it once:</p>
<pre>taploop marketplace add <span id="address">ADDRESS</span></pre>
${packages.map(articleOf).join('\n')}
<script>${script}</script>
</body>
</html>
`
}

function articleOf({ name, kind, description, keywords, versions }: RegistryPackage): string {
  const items = versions.map(({ version, archive, integrity, taploop, published }) => {
    const facts = [published?.slice(0, 10), taploop && `Taploop ${taploop}`].filter(Boolean)
    const link = `<a href="${escaped(archive)}">${escaped(version)}</a>`
    return `<li>${link} ${escaped(facts.join(' · '))}<br><small>${escaped(integrity)}</small></li>`
  })
  const shown = versions.find(({ version }) => !version.includes('-')) ?? versions[0]
  return `<article>
<h2>${escaped(name)} <small>${escaped([shown?.version, kind].join(' · '))}</small></h2>
<p>${escaped(description)}</p>
<p><small>${escaped(keywords.join(', '))}</small></p>
<pre>taploop install ${escaped(name)}</pre>
<details><summary>${counted(versions.length, 'version')}</summary><ul>
${items.join('\n')}
</ul></details>
</article>`
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}
