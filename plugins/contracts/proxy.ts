import { defineService } from 'taploop'

/**
 * The `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` of an engine's host, for the requests that the
 * engine makes itself. They may hold a login, so they are for no command and no model to see.
 */
export const HostProxy = defineService<Readonly<Record<string, string>>>(
  'host-proxy',
  'Add hostProxy(env).',
)
