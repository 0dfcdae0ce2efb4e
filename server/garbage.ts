import { setFlagsFromString } from 'node:v8'

/**
 * Has V8 collect when the heap has grown by a third, where it would let it quadruple. This holds for
 * the whole process, so `createServer` leaves it to whoever owns that.
 */
export function collectSooner(): void {
  setFlagsFromString('--heap-growing-percent=33')
}
