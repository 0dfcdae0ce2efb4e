// The parts with which a tenant's settings are shown, and changed one at a time.
import type { ComponentChildren } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { hosting } from 'taploop/server'
import type { TenantDetails } from 'taploop/web'
import { Button, Form, Problem } from '../parts.tsx'
import { ask, useAnswer, useWork } from '../server.tsx'

/** A tenant, kept current. `changed` is told when one of its settings has been saved. */
export function useTenant(tenant: string, changed?: () => unknown) {
  const { value, error, reload } = useAnswer<TenantDetails>('operator', 'tenant', 3000, { tenant })
  async function save(changes: hosting.Changes): Promise<void> {
    await ask('operator', 'tenant.set', { tenant, changes })
    await reload()
    changed?.()
  }
  return { tenant: error?.code === 'unknown_tenant' ? undefined : value, error, reload, save }
}

export interface Editing {
  readonly tenant: TenantDetails
  save(changes: hosting.Changes): Promise<void>
}

/** A setting that has a row, whether or not it is set. */
export interface Field {
  readonly name: string
  readonly label: string
  readonly hint?: string
  /** What holds while it is not set. */
  readonly otherwise?: string
  /** The setting of a stored key that this one decides the host of, and that is entered with it. */
  readonly keyName?: string
  /** Text, even if it reads as a number or as other JSON. */
  readonly isText?: boolean
  readonly isRequired?: boolean
  readonly isSecret?: boolean
  /** A list of texts, which is edited as lines. */
  readonly isList?: boolean
  readonly suggestions?: readonly string[]
}

/** A part of a setting's name. */
export const quoted = (key: string): string => (/^[^."]+$/.test(key) ? key : JSON.stringify(key))

/** These fields, and one for each other setting whose name starts with `prefix`. */
export function withOthers(
  tenant: TenantDetails,
  prefix: string,
  fields: readonly Field[],
): Field[] {
  const others = tenant.settings
    .filter(({ name }) => name.startsWith(prefix) && !fields.some(field => field.name === name))
    .map(({ name }) => ({ name, label: name.slice(prefix.length) }))
  return [...fields, ...others]
}

function Input(props: {
  readonly field: Field
  readonly value: string
  readonly isSecret: boolean
}) {
  const { name, label, isList, suggestions } = props.field
  const box = useRef<HTMLDivElement>(null)
  useLayoutEffect(() => box.current?.querySelector<HTMLElement>('[name]')?.focus(), [])
  // The page is drawn again while the person types.
  const [defaultValue] = useState(props.value)
  const common = {
    name: 'value',
    defaultValue,
    required: true,
    spellcheck: false,
    'aria-label': `New value of ${label}`,
  }
  return (
    <div ref={box} class="web-value">
      {isList ? (
        <textarea {...common} rows={4} placeholder="One on each line" />
      ) : props.isSecret ? (
        <input {...common} type="password" autoComplete="new-password" />
      ) : (
        <input {...common} list={suggestions && name} autoComplete="off" autoCapitalize="none" />
      )}
      <Suggestions id={name} values={suggestions} />
    </div>
  )
}

export function Suggestions(props: { readonly id: string; readonly values?: readonly string[] }) {
  return props.values ? (
    <datalist id={props.id}>
      {props.values.map(value => (
        <option value={value} />
      ))}
    </datalist>
  ) : null
}

function Row({
  field,
  tenant,
  save,
  of,
}: Editing & { readonly field: Field; readonly of: string }) {
  const { name, label, hint, otherwise = 'Not set', isList, isRequired, keyName } = field
  const setting = tenant.settings.find(each => each.name === name)
  const text = isList && setting?.text ? JSON.parse(setting.text).join('\n') : setting?.text
  const isHidden = setting !== undefined && text === undefined
  const [state, setState] = useState<'open' | 'saved' | 'closed'>()
  const { error, run, clear } = useWork()
  const row = useRef<HTMLLIElement>(null)
  useLayoutEffect(() => {
    if (state && state !== 'open') row.current?.querySelector('button')?.focus()
  }, [state])
  function store(value: string | null): Promise<void> {
    const key = row.current?.querySelector<HTMLInputElement>('[name=key]')?.value.trim()
    const changes = { [name]: value, ...(keyName && key && { [keyName]: key }) }
    return run(() => save(changes).then(() => setState('saved')))
  }
  function typed(value: string): string {
    if (isList) return JSON.stringify(value.split('\n').flatMap(line => line.trim() || []))
    // Text that reads as JSON is shown in quotes, and so comes back in them.
    return field.isText && !/^".*"$/.test(value) ? JSON.stringify(value) : value
  }
  function show(next: typeof state): void {
    clear()
    setState(next)
  }
  const whose = `${label}${of}`
  return (
    <li ref={row}>
      <span>
        {label} {hint && <small>{hint}</small>}
      </span>
      {state === 'open' ? (
        <Form onValues={({ value = '' }) => store(typed(value.trim()))}>
          <Input
            field={{ ...field, isList: isList && !isHidden }}
            value={text ?? ''}
            isSecret={isHidden || !!field.isSecret}
          />
          {keyName && (
            <label>
              Provider key, if this leads to another host
              <input name="key" type="password" autoComplete="new-password" />
            </label>
          )}
          <div class="tl-row">
            <button type="submit" class="tl-button tl-primary">
              Save
            </button>
            <Button label="Cancel" of={whose} run={() => show('closed')} />
            {setting && !isRequired && <Button label="Unset" of={whose} run={() => store(null)} />}
          </div>
          <Problem error={error} />
        </Form>
      ) : (
        <>
          <span>
            {text ? (
              <code>{text}</code>
            ) : (
              <span class="tl-muted">{isHidden ? 'Set, and hidden' : otherwise}</span>
            )}
            <small role="status" class="web-good">
              {state === 'saved' && 'Saved.'}
            </small>
          </span>
          <Button label="Change" of={whose} run={() => show('open')} />
        </>
      )}
    </li>
  )
}

/** `of` tells a screen reader whose they are, where a page has several with one label. */
export function Fields(
  props: Editing & { readonly fields: readonly Field[]; readonly of?: string },
) {
  const { fields, of, ...editing } = props
  return (
    <ul class="web-fields">
      {fields.map(field => (
        <Row key={field.name} field={field} of={of ? ` of ${of}` : ''} {...editing} />
      ))}
    </ul>
  )
}

/** A form that is folded away, and is emptied once it has been accepted. */
export function Adding(props: {
  readonly title: string
  readonly children: ComponentChildren
  add(values: Readonly<Record<string, string | undefined>>): Promise<unknown>
}) {
  const { error, run, clear } = useWork()
  return (
    <details onToggle={clear} onInput={clear}>
      <summary>{props.title}</summary>
      <Form onValues={(values, form) => run(() => props.add(values).then(() => form.reset()))}>
        {props.children}
        <button type="submit" class="tl-button tl-primary">
          Add
        </button>
        <Problem error={error} />
      </Form>
    </details>
  )
}

/** One line of an `Adding`. */
export function Entry(props: {
  readonly name: string
  readonly label: string
  readonly placeholder?: string
  readonly list?: string
  readonly isOptional?: boolean
}) {
  const { label, isOptional, list, ...input } = props
  return (
    <label>
      {label}
      <input
        {...input}
        list={list as string}
        required={!isOptional}
        autoComplete="off"
        autoCapitalize="none"
        spellcheck={false}
      />
    </label>
  )
}

/** Sets a setting that has no row yet. */
export function AddSetting(
  props: Editing & { readonly prefix: string; readonly example?: string },
) {
  const { prefix, example, save } = props
  return (
    <Adding
      title="Add an option"
      add={({ name = '', value = '' }) => save({ [prefix + name.trim()]: value.trim() })}
    >
      <Entry name="name" label="Option" placeholder={example} />
      <Entry name="value" label="Value, as text or JSON" />
    </Adding>
  )
}
