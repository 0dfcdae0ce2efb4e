import { useState } from 'preact/hooks'
import type { TenantRow } from 'taploop/web'
import { Button, dated, Form, Table } from '../parts.tsx'
import { ask } from '../server.tsx'
import type { useRows } from './rows.tsx'

interface Props {
  readonly tenant: TenantRow
  readonly list: ReturnType<typeof useRows<TenantRow>>
}

const allowances = [
  ['trust', 'Trusted folders', 'Its folders’ hooks, allow rules and servers take effect.'],
  ['admin', 'Admin actions', 'It can start any program outside the sandbox.'],
  ['unconfinedShell', 'Unconfined shell', 'With no sandbox, it can do all that the server can.'],
] as const

/** It shows what the server has, so a click changes it only once the server agrees. */
function Setting(props: {
  readonly label: string
  readonly hint: string
  readonly isOn: boolean
  flip(): unknown
}) {
  function onClick(event: MouseEvent): void {
    event.preventDefault()
    props.flip()
  }
  return (
    <label class="web-setting">
      <input type="checkbox" checked={props.isOn} onClick={onClick} />
      <span>
        {props.label} <small>{props.hint}</small>
      </span>
    </label>
  )
}

function Settings({ tenant: { name: tenant, allow, cron }, list }: Props) {
  const ending = `Turn scheduled prompts off for ${tenant}? Its running turns will be interrupted, and its options of cron, such as the time zone, dropped.`
  return (
    <div>
      <Setting
        label="Scheduled prompts"
        hint="Its sessions have /cron."
        isOn={cron}
        flip={() =>
          (!cron || confirm(ending)) && list.change('tenant.set', { tenant, cron: !cron })
        }
      />
      {allowances.map(([name, label, hint]) => {
        const isOn = Boolean(allow[name])
        const question = isOn
          ? `Take this from ${tenant}? Its running turns will be interrupted.`
          : `${hint} Allow this for ${tenant}?`
        const flip = () =>
          confirm(question) && list.change('tenant.set', { tenant, allow: { [name]: !isOn } })
        return <Setting {...{ label, hint, isOn, flip }} />
      })}
    </div>
  )
}

const reveal = (element: HTMLElement | null): void =>
  void element?.scrollIntoView({ block: 'nearest' })

function Keys({ tenant, list }: Props) {
  const [issued, setIssued] = useState<{ readonly id: string; readonly key: string }>()
  const issue = (label: string | undefined, form: HTMLFormElement) =>
    list.run(async () => {
      setIssued(await ask('operator', 'key.issue', { tenant: tenant.name, label }))
      form.reset()
    })
  return (
    <>
      <Table
        rows={tenant.keys}
        empty="It has no key."
        idOf={key => key.id}
        columns={{
          Id: key => <code>{key.id}</code>,
          Label: key => key.label ?? 'None',
          Made: key => dated(key.created),
          Expires: key => (key.expires ? dated(key.expires) : 'Never'),
        }}
        actions={({ id }) => (
          <Button
            label="Revoke"
            of={id}
            question={`Revoke ${id}? Its logins, tokens and connections end too.`}
            run={() => list.change('key.revoke', { id })}
          />
        )}
      />
      <Form onValues={({ label }, form) => issue(label, form)}>
        <div class="tl-field">
          <input
            name="label"
            aria-label="Label"
            placeholder="Label, such as laptop"
            maxLength={200}
          />
          <button type="submit" class="tl-button">
            Issue a key
          </button>
        </div>
      </Form>
      <div role="status">
        {issued && tenant.keys.some(({ id }) => id === issued.id) && (
          <p key={issued.id} ref={reveal} class="web-secret">
            Copy this key now. It is not shown again. <code>{issued.key}</code>
          </p>
        )}
      </div>
    </>
  )
}

/** One tenant's settings and keys. */
export function Tenant(props: Props) {
  const { name, root, model } = props.tenant
  return (
    <>
      <div>
        <h2 class="web-name">{name}</h2>
        <p class="tl-muted">
          <code>{root}</code> · {model || 'No model'} ·{' '}
          <a href={`#/operator/plugins/${name}`}>Its plugins</a>
        </p>
      </div>
      {props.list.notice}
      <Settings {...props} />
      <h2>Keys and logins</h2>
      <Keys {...props} />
      <div>
        <Button
          label="Remove tenant"
          of={name}
          question={`Remove ${name}? Its keys and turns end, and its files stay.`}
          run={() => props.list.change('tenant.remove', { tenant: name })}
        />
      </div>
    </>
  )
}
