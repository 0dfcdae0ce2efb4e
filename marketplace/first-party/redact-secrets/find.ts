import { findSecrets, type SecretFinding } from 'taploop/plugins'
import { privateKeysIn } from './keys.ts'
import { rules } from './libraries.ts'

/**
 * The rest of secretlint's preset is no use here: its rules read files, let a comment switch the
 * scan off, report the wrong range, or miss what has line numbers. `findSecrets` stands in for them.
 */
const vendors = /-rule-(1password|anthropic|github|linear|npm|openai|sendgrid|shopify|slack)$/

/** Every secret that is known by its shape or by the name that it is given. They may overlap. */
export function findAll(text: string): SecretFinding[] {
  return [...vendorKeysIn(text), ...privateKeysIn(text), ...findSecrets(text)]
}

/** Gives the rules the little that they use of secretlint's core, which is asynchronous. */
function vendorKeysIn(content: string): SecretFinding[] {
  const found: SecretFinding[] = []
  for (const rule of rules) {
    const kind = vendors.exec(rule.meta.id)?.[1]
    if (!kind) continue
    const report = ({ range: [start, end] }: { range: [number, number] }): void =>
      void found.push({ kind, start, end })
    const context = { createTranslator: () => () => '', report }
    rule.create(context as never, {}).file?.({ content } as never)
  }
  return found
}
