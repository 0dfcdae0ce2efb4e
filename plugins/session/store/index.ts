import type { Plugin } from 'taploop'
import { type OpenLog, type SessionStore, Store } from '../../contracts/store.ts'
import { configurable } from '../../shared/configurable.ts'
import { redact } from '../../shared/redaction.ts'
      syncTurns(hooks, () => log?.sync?.())
      hooks.close.tap({ name: 'close', stage: 'last' }, () => log?.close())
    },
  }
}
