import { createRequire } from 'node:module'
import { dirname } from 'node:path'

const require = createRequire(import.meta.url)

/** The folder of the Taploop package that is running. */
export const taploopFolder: string = dirname(require.resolve('taploop/package.json'))

/** The version of Taploop that is running. */
export const taploopVersion: string = require('taploop/package.json').version
