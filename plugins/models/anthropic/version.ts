/** The version of the API that requests are written for. */
export const versionHeader = { 'anthropic-version': '2026-10-21' }
