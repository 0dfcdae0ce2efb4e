import type { StartReport } from 'taploop/server'
import type { TenantDetails } from 'taploop/web'
import { Button, Problem } from '../parts.tsx'
import { ask, useAnswer, useWork } from '../server.tsx'
import { Keys } from './keys.tsx'
import { Models } from './models.tsx'
import { AddSetting, type Editing, type Field, Fields, useTenant } from './settings.tsx'

const modes = ['default', 'accept-edits', 'sandboxed', 'plan', 'auto', 'bypass']
const rules: readonly Field[] = [
  { name: 'permissions.mode', label: 'Mode', otherwise: 'default', suggestions: modes },
  {
    name: 'permissions.maxMode',
    label: 'Loosest mode',
    otherwise: 'No limit',
    suggestions: modes.filter(mode => mode !== 'plan'),
  },
  { name: 'permissions.allow', label: 'Allow', otherwise: 'No rule', isList: true },
  { name: 'permissions.ask', label: 'Ask', otherwise: 'No rule', isList: true },
  { name: 'permissions.deny', label: 'Deny', otherwise: 'No rule', isList: true },
]
/** The settings that have a place of their own on this page, or on the page Plugins. */
const placed =
  /^(root$|cron$|(models|limits|allow|loader\.options)\.|permissions\.(mode|maxMode|allow|ask|deny)$)/

const allowances = [
  ['trust', 'Trusted folders', 'Its folders’ hooks, allow rules and servers take effect.'],
  ['admin', 'Admin actions', 'It can start any program outside the sandbox.'],
  ['unconfinedShell', 'Unconfined shell', 'With no sandbox, it can do all that the server can.'],
] as const

/** It shows what the server has, so a click changes it only once the server agrees. */
function Switch(props: {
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
    <label class="web-setting" data-once>
      <input type="checkbox" checked={props.isOn} onClick={onClick} />
      <span>
        {props.label} <small>{props.hint}</small>
      </span>
    </label>
  )
}

function Switches({ tenant: { name: tenant, allow, cron }, save }: Editing) {
  const { error, run } = useWork()
  const set = (name: string, value: boolean) => run(() => save({ [name]: String(value) }))
  const ending = `Turn scheduled prompts off for ${tenant}? Its running turns will be interrupted.`
  return (
    <div>
      <Switch
        label="Scheduled prompts"
        hint="Its sessions have /cron."
        isOn={cron}
        flip={() => (!cron || confirm(ending)) && set('cron', !cron)}
      />
      {allowances.map(([name, label, hint]) => {
        const isOn = Boolean(allow[name])
        const question = isOn
          ? `Take this from ${tenant}? Its running turns will be interrupted.`
          : `${hint} Allow this for ${tenant}?`
        const flip = () => confirm(question) && set(`allow.${name}`, !isOn)
        return <Switch {...{ label, hint, isOn, flip }} />
      })}
      <Problem error={error} />
    </div>
  )
}

function limitsOf({ limits }: TenantDetails): Field[] {
  return Object.entries(limits).map(([name, limit]) => ({
    name: `limits.${name}`,
    label: limit.about,
    hint: name,
    otherwise:
      limit.default === undefined ? 'No limit' : `${limit.default.toLocaleString()}, the default`,
  }))
}

function othersOf({ settings }: TenantDetails): Field[] {
  const root = {
    name: 'root',
    label: 'Root',
    hint: 'A change interrupts its turns.',
    isRequired: true,
  }
  return [root, ...settings.flatMap(({ name }) => (placed.test(name) ? [] : { name, label: name }))]
}

function Person({ tenant, reload }: { readonly tenant: TenantDetails; reload(): unknown }) {
  const { error, run } = useWork(reload)
  const { person } = tenant
  if (!person) return null
  return (
    <div class="web-note">
      <p>
        It belongs to <bdi>{person.name}</bdi> <code>{person.id}</code>, who comes in by chat, and
        needs none of its keys for that. A setting that you change here stays as you set it. All
        others go on following the gateway’s template.
      </p>
      <Button
        label="Shut out"
        of={person.id}
        question={`Shut ${person.id} out? Their keys and logins end, and their files stay.`}
        run={() => run(() => ask('operator', 'user.revoke', { id: person.id }))}
      />
      <Problem error={error} />
    </div>
  )
}

function Removal({ name, person }: TenantDetails) {
  const { error, run } = useWork()
  const shutOut = person ? ` ${person.id} is shut out of the chat too.` : ''
  async function remove(): Promise<void> {
    await ask('operator', 'tenant.remove', { tenant: name })
    location.replace('#/operator/tenants')
  }
  return (
    <div>
      <Button
        label="Remove tenant"
        of={name}
        question={`Remove ${name}? Its keys and turns end, and its files stay.${shutOut}`}
        run={() => run(remove)}
      />
      <Problem error={error} />
    </div>
  )
}

/** One tenant's settings and keys. */
export function Tenant({ name }: { readonly name: string }) {
  // Seldom, since the server may have to start an engine to tell.
  const start = useAnswer<StartReport | null>('operator', 'tenant.try', 60_000, { tenant: name })
  const { tenant, error, reload, save } = useTenant(name, start.reload)
  if (!tenant) return <Problem error={error} />
  const editing = { tenant, save }
  return (
    <>
      <div>
        <h2 class="web-name">{name}</h2>
        <a href={`#/operator/plugins/${name}`}>Its plugins</a>
      </div>
      <Problem error={error} />
      {start.value?.problem && (
        <p role="alert" class="web-note tl-error">
          This tenant cannot start. {start.value.problem}
        </p>
      )}
      <Person tenant={tenant} reload={reload} />
      <h2>Models</h2>
      <Models {...editing} />
      <h2>Keys and logins</h2>
      <Keys tenant={tenant} reload={reload} />
      <h2>Rules and rights</h2>
      <Fields fields={rules} {...editing} />
      {start.value?.warnings.map(warning => (
        <p key={warning} role="status" class="web-warning">
          {warning}
        </p>
      ))}
      <Switches {...editing} />
      <h2>Limits</h2>
      <Fields fields={limitsOf(tenant)} {...editing} />
      <h2>Other settings</h2>
      <Fields fields={othersOf(tenant)} {...editing} />
      <AddSetting prefix="" example="cron.timezone" {...editing} />
      <Removal {...tenant} />
    </>
  )
}
