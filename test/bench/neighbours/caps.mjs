// Keeps a row whose limit does not hold from taking the machine with it.
import { readdirSync, readFileSync } from 'node:fs'

const caps = { mb: 3000, processes: 1500, seconds: 120 }

/** Ends the server's processes, and rejects `exceeded`, once they and their children pass a cap. */
export function watchCaps(children) {
  const [start, sharedBefore] = [performance.now(), sharedMb()]
  let peakMb = 0
  let timer
  const exceeded = new Promise((_resolve, reject) => {
    timer = setInterval(() => {
      const tree = children.flatMap(({ pid }) => treeOf(pid))
      const mb = tree.reduce((sum, pid) => sum + privateMb(pid), sharedMb() - sharedBefore)
      const used = { mb, processes: tree.length, seconds: (performance.now() - start) / 1000 }
      peakMb = Math.max(peakMb, mb)
      const over = Object.keys(caps).find(name => used[name] > caps[name])
      if (!over) return
      // Its sandboxes end with it.
      for (const child of children) child.kill('SIGKILL')
      reject(new Error(`The server passed the cap of ${caps[over]} ${over}.`))
    }, 100)
  })
  exceeded.catch(() => {})
  return { exceeded, peakMb: () => peakMb, stop: () => clearInterval(timer) }
}

/** A process may end at any time. */
function whileAlive(read, otherwise) {
  try {
    return read()
  } catch {
    return otherwise
  }
}

function treeOf(pid) {
  const childrenOf = task =>
    readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g)
  const children = () => readdirSync(`/proc/${pid}/task`).flatMap(task => childrenOf(task) ?? [])
  return [pid, ...whileAlive(children, []).flatMap(treeOf)]
}

const mbIn = (path, name) =>
  (new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(readFileSync(path, 'utf8'))[1] * 1024) / 1e6

const privateMb = pid => whileAlive(() => mbIn(`/proc/${pid}/status`, 'RssAnon'), 0)

/** What the machine's in-memory file systems hold. */
const sharedMb = () => mbIn('/proc/meminfo', 'Shmem')
