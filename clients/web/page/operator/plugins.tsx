import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Json } from 'taploop'
import type { AddedMarketplace, InstalledPackage, MarketplaceInfo } from 'taploop/contracts'
import type { PluginOption, TenantRow } from 'taploop/web'
import { mountMarketplace } from '../../../common/view/index.ts'
import { Button, Problem, Table } from '../parts.tsx'
import { ask, useAnswer, useWork } from '../server.tsx'
import { useRows } from './rows.tsx'
import {
  Adding,
  AddSetting,
  type Editing,
  Entry,
  Fields,
  quoted,
  useTenant,
  withOthers,
} from './settings.tsx'

interface Props {
  readonly tenant: string
  changed(): unknown
}

const call = <Value,>(tenant: string, action: string, args?: unknown) =>
  ask<Value>('operator', 'market', { tenant, action, args: args as Json })

function Packages({ tenant, changed }: Props) {
  const box = useRef<HTMLDivElement>(null)
  useLayoutEffect(
    () =>
      mountMarketplace(box.current as HTMLElement, {
        call: (action: string, args?: unknown) =>
          call<never>(tenant, action, args).finally(() => action === 'package.list' && changed()),
      }).dispose,
    [],
  )
  return <div ref={box} class="web-market" />
}

function Marketplaces({ tenant, changed }: Props) {
  const list = useAnswer<MarketplaceInfo[]>('operator', 'market', 15_000, {
    tenant,
    action: 'marketplace.list',
  })
  const [skipped, setSkipped] = useState<readonly string[]>([])
  const { error, run } = useWork()
  async function change(action: string, args: object): Promise<void> {
    setSkipped([])
    setSkipped((await call<AddedMarketplace | null>(tenant, action, args))?.skipped ?? [])
    await list.reload()
    changed()
  }
  return (
    <>
      <h2>Marketplaces</h2>
      <Problem error={error ?? list.error} />
      <Table
        rows={list.value}
        empty="There is no marketplace."
        idOf={row => row.name}
        columns={{ Name: row => row.name, Address: row => <code>{row.address}</code> }}
        actions={({ name, address }) =>
          address !== 'built in' && (
            <Button
              label="Remove"
              of={`the marketplace ${name}`}
              question={`Remove ${name} for every tenant that has it? What is installed from it stays.`}
              run={() => run(() => change('marketplace.remove', { name }))}
            />
          )
        }
      />
      {skipped.map(reason => (
        <p class="web-warning">Skipped {reason}</p>
      ))}
      <Adding
        title="Add a marketplace, for all tenants"
        add={({ address, name }) =>
          change('marketplace.add', { address: address?.trim(), name: name?.trim() || undefined })
        }
      >
        <Entry
          name="address"
          label="Address: a git URL, OWNER/REPO, npm, or a folder on the server"
        />
        <Entry name="name" label="Name, if not its own" isOptional />
      </Adding>
    </>
  )
}

function PluginOptions({ plugin, ...editing }: Editing & { readonly plugin: string }) {
  const args = { tenant: editing.tenant.name, plugin }
  const declared = useAnswer<PluginOption[]>('operator', 'plugin.options', 600_000, args)
  const prefix = `loader.options.${quoted(plugin)}.`
  const fields = (declared.value ?? []).map(({ name, about, isText, isSecret }) => ({
    name: prefix + quoted(name),
    label: name,
    hint: about,
    isText,
    isSecret,
  }))
  return (
    <section aria-label={`Options of ${plugin}`} class="web-options">
      <h3>{plugin}</h3>
      <Fields fields={withOthers(editing.tenant, prefix, fields)} of={plugin} {...editing} />
      <AddSetting prefix={prefix} {...editing} />
    </section>
  )
}

function Options({
  tenant: name,
  installed,
}: {
  readonly tenant: string
  readonly installed: readonly InstalledPackage[]
}) {
  const { tenant, error, save } = useTenant(name)
  if (!tenant) return <Problem error={error} />
  const configured = tenant.settings.flatMap(({ name }) => {
    const [, inQuotes, bare] = /^loader\.options\.(?:("(?:[^"\\]|\\.)+")|([^.]+))/.exec(name) ?? []
    return inQuotes ? (JSON.parse(inQuotes) as string) : (bare ?? [])
  })
  const plugins = new Set([
    ...installed.flatMap(({ name, kind }) => (kind === 'plugin' ? name : [])),
    ...configured,
  ])
  return (
    <>
      <h2>Options</h2>
      <p class="tl-muted">A change interrupts the tenant’s running turns.</p>
      {[...plugins].map(plugin => (
        <PluginOptions key={plugin} {...{ plugin, tenant, save }} />
      ))}
      <Adding
        title="Add an option for another plugin"
        add={({ plugin = '', name = '', value = '' }) =>
          save({ [`loader.options.${quoted(plugin.trim())}.${name.trim()}`]: value.trim() })
        }
      >
        <Entry name="plugin" label="Plugin" />
        <Entry name="name" label="Option" />
        <Entry name="value" label="Value, as text or JSON" />
      </Adding>
    </>
  )
}

function OfTenant({ tenant }: { readonly tenant: string }) {
  const installed = useAnswer<InstalledPackage[]>('operator', 'market', 600_000, {
    tenant,
    action: 'package.list',
  })
  const [revision, setRevision] = useState(0)
  return (
    <>
      <Marketplaces tenant={tenant} changed={() => setRevision(before => before + 1)} />
      <Options tenant={tenant} installed={installed.value ?? []} />
      <h2>Packages</h2>
      <p class="tl-muted">A package’s code runs with the server’s rights, outside the sandbox.</p>
      <Packages key={revision} tenant={tenant} changed={installed.reload} />
    </>
  )
}

/** No tenant is taken for granted, unless there is only one and the address names none. */
export function Plugins(props: { readonly tenant?: string }) {
  const { rows, notice } = useRows<TenantRow>('tenants')
  if (!rows) return notice
  const wanted = props.tenant || (rows.length === 1 ? rows[0]?.name : undefined)
  const tenant = rows.find(({ name }) => name === wanted)?.name
  const lack = wanted
    ? `There is no tenant "${wanted}".`
    : rows.length > 0
      ? 'Choose a tenant.'
      : 'There is no tenant yet.'
  return (
    <>
      <label class="web-choice">
        Tenant
        <select
          value={tenant ?? ''}
          onChange={event => location.replace(`#/operator/plugins/${event.currentTarget.value}`)}
        >
          {!tenant && <option value="">None</option>}
          {rows.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      {notice}
      {tenant ? <OfTenant key={tenant} tenant={tenant} /> : <p class="web-empty">{lack}</p>}
    </>
  )
}
