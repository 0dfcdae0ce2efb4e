import { Button, Problem } from '../parts.tsx'
import { useWork } from '../server.tsx'
import {
  Adding,
  type Editing,
  Entry,
  Fields,
  quoted,
  Suggestions,
  withOthers,
} from './settings.tsx'

const priceHint = 'Dollars for a million tokens, as in {"input": 3, "output": 15}'

type Values = Readonly<Record<string, string | undefined>>

/** The entries from which `modelChanges` makes a model. */
export function ModelEntries(props: {
  readonly providers?: readonly string[]
  readonly isOptional?: boolean
}) {
  const { providers, isOptional } = props
  return (
    <>
      <Entry
        name="provider"
        label="Provider"
        placeholder="anthropic"
        list="providers"
        isOptional={isOptional}
      />
      <Suggestions id="providers" values={providers} />
      <Entry name="model" label="Model" placeholder="claude-sonnet-5-6" isOptional={isOptional} />
      <label>
        Provider key. It is never shown again.
        <input name="apiKey" type="password" autoComplete="new-password" />
      </label>
      <Entry name="baseUrl" label="Address, if not the provider’s own" isOptional />
    </>
  )
}

export function modelChanges(name: string, values: Values): Record<string, string> {
  const given = ['provider', 'model', 'apiKey', 'baseUrl'].flatMap(key => {
    const value = values[key]?.trim()
    return value ? [[`models.${quoted(name)}.${key}`, value]] : []
  })
  return Object.fromEntries(given)
}

function Model({ name, ...editing }: Editing & { readonly name: string }) {
  const { tenant, save } = editing
  const { error, run } = useWork()
  const prefix = `models.${name}.`
  const keyName = tenant.settings.find(setting => setting.name === `${prefix}apiKey`)?.name
  const fields = withOthers(tenant, prefix, [
    {
      name: `${prefix}provider`,
      label: 'Provider',
      isRequired: true,
      suggestions: tenant.providers,
      keyName,
    },
    { name: `${prefix}model`, label: 'Model', isRequired: true },
    { name: `${prefix}apiKey`, label: 'Provider key', isSecret: true },
    { name: `${prefix}baseUrl`, label: 'Address', otherwise: 'The provider’s own', keyName },
  ])
  // Its two rates are needed together, so they start as one value.
  if (!fields.some(field => field.name.startsWith(`${prefix}price.`)))
    fields.push({
      name: `${prefix}price`,
      label: 'Price',
      hint: priceHint,
      otherwise: 'The known one, if any',
    })
  return (
    <section>
      <div class="tl-row">
        <h3 class="tl-spacer">{name}</h3>
        <Button
          label="Remove"
          of={`the model ${name}`}
          question={`Remove the model ${name} from ${tenant.name}, with its key?`}
          run={() => run(() => save({ [`models.${name}`]: null }))}
        />
      </div>
      <Problem error={error} />
      <Fields fields={fields} of={name} {...editing} />
    </section>
  )
}

export function Models(editing: Editing) {
  const { tenant, save } = editing
  const names = tenant.settings.flatMap(
    ({ name }) => /^models\.(".+"|[^.]+)\.provider$/.exec(name)?.[1] ?? [],
  )
  async function add(values: Values): Promise<void> {
    const name = values.name?.trim() ?? ''
    if (names.includes(quoted(name)))
      throw new Error(`There is a model "${name}" already. Change it above.`)
    await save(modelChanges(name, values))
  }
  return (
    <>
      {!names.includes('main') && (
        <p class="web-warning">It has no model named main, on which conversations start.</p>
      )}
      {names.map(name => (
        <Model key={name} name={name} {...editing} />
      ))}
      <Adding title="Add a model" add={add}>
        <Entry name="name" label="Name, such as main or quick" />
        <ModelEntries providers={tenant.providers} />
      </Adding>
    </>
  )
}
