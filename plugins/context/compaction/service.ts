import { untap } from 'taploop'
import type { CompactionPass, CompactionService, CompactionWatcher, ServiceHook } from 'taploop/kit'
import { serviceHook } from 'taploop/kit'

interface OwnHooks {
  readonly beforePass: ServiceHook<[CompactionPass], string | undefined>
  readonly afterPass: ServiceHook<[CompactionPass, string | undefined]>
}

/** What other plugins see of one session's compaction. */
export class Service implements CompactionService {
  #hooks: OwnHooks | undefined

  /** Made on first use, since most sessions neither tap them nor reach a pass. */
  get hooks(): OwnHooks {
    this.#hooks ??= {
      beforePass: serviceHook('bail', 'compaction.beforePass', ['pass']),
      afterPass: serviceHook('series', 'compaction.afterPass', ['pass', 'summary']),
    }
    return this.#hooks
  }

  watch(watcher: CompactionWatcher): () => void {
    const { beforePass, afterPass } = this.hooks
    const options = { name: 'watch', owner: { name: 'watch', active: true } }
    beforePass.tap(options, pass => watcher.before?.(pass))
    afterPass.tap(options, (pass, summary) => watcher.after?.(pass, summary))
    return () => {
      for (const hook of [beforePass, afterPass]) untap(hook, options.owner)
    }
  }
}
