// `taploop/plugins` exports the loader, and the loader hands it to the code that it loads. That
// circle cannot be removed, and closes only on first use, so `biome.json` leaves this file out.

/** What a plugin can import wherever it lies: the very modules that this engine runs on. */
export async function ownEntries(): Promise<Record<string, unknown>> {
  return {
    taploop: await import('taploop'),
    'taploop/plugins': await import('taploop/plugins'),
    'taploop/kit': await import('taploop/kit'),
    'taploop/kit/models': await import('taploop/kit/models'),
    'taploop/kit/permissions': await import('taploop/kit/permissions'),
    'taploop/kit/tools': await import('taploop/kit/tools'),
    'taploop/kit/workspace': await import('taploop/kit/workspace'),
    'taploop/kit/ecosystem': await import('taploop/kit/ecosystem'),
  }
}
