import { ownedHook, type Service } from 'taploop'
import { isObject } from 'taploop/kit'
import type { Additions, Member } from './members.ts'

type Fields = Record<string, unknown>

/** A service as one plugin sees it: what it registers or taps through this is its own. */
export function scopedService<Value>(
  { undoable = none }: Service<Value>,
  service: Value,
  additions: Additions,
  member: Member,
): Value {
  if (!isObject(service) || (undoable.length === 0 && !areHooks(service.hooks))) return service
  // Its methods and fields reach the service itself, which may have private fields.
  const scoped = Object.create(prototypeFor(Object.getPrototypeOf(service), undoable))
  scoped[source] = { service, additions, member }
  return withForwarding(scoped, service, undoable) as Value
}

const none: readonly string[] = []
const prototypes = new WeakMap<object, WeakMap<readonly string[], object>>()

/** What forwards the methods of a service's class. It is made once for each class. */
function prototypeFor(level: object | null, undoable: readonly string[]): object {
  if (!level || level === Object.prototype) return Object.prototype
  const made = prototypes.get(level) ?? new WeakMap<readonly string[], object>()
  const known = made.get(undoable)
  if (known) return known
  const above = prototypeFor(Object.getPrototypeOf(level), undoable)
  const prototype = withForwarding(Object.create(above), level, undoable)
  prototypes.set(level, made.set(undoable, prototype))
  return prototype
}

function withForwarding(target: object, from: object, undoable: readonly string[]): object {
  for (const name of Object.getOwnPropertyNames(from))
    if (name !== 'constructor')
      Object.defineProperty(target, name, forwarding(name, undoable.includes(name)))
  return target
}

const source = Symbol('source')
interface Scoped {
  readonly [source]: { service: Fields; additions: Additions; member: Member }
}

/** Shared by all, since V8 gives each object with a getter of its own a new shape. */
const descriptors = new Map<string, PropertyDescriptor>()

function forwarding(name: string, isUndoable: boolean): PropertyDescriptor {
  const key = `${isUndoable} ${name}`
  const descriptor = descriptors.get(key) ?? {
    configurable: true,
    enumerable: true,
    get(this: Scoped): unknown {
      const { service, additions, member } = this[source]
      if (isUndoable) return (...args: unknown[]) => additions.register(member, service, name, args)
      const value = service[name]
      if (typeof value === 'function') return value.bind(service)
      if (name !== 'hooks' || !areHooks(value)) return value
      const owned = Object.entries(value).map(([name, hook]) => {
        additions.mayTap(hook)
        return [name, ownedHook(hook, member.instance)]
      })
      return Object.fromEntries(owned)
    },
    set(this: Scoped, value: unknown): void {
      if (typeof value === 'function') Object.defineProperty(this, name, { value, writable: true })
      else this[source].service[name] = value
    },
  }
  descriptors.set(key, descriptor)
  return descriptor
}

function areHooks(value: unknown): value is Record<string, object> {
  return isObject(value) && Object.values(value).every(each => isObject(each) && each.withOptions)
}
