import { useMemo } from 'preact/hooks'
import type { ApprovalRequest } from 'taploop/plugins'
import type { Request } from '../../conversation/index.ts'
import {
  type ApprovalText,
  approvalChoicesOf,
  decisionLabels,
  describeApproval,
  type FileText,
  type Quote,
  responseFor,
} from '../../wording/index.ts'
import { useStore } from '../parts/context.tsx'
import { Diff } from '../parts/diff.tsx'
import { Escaped } from '../parts/escaped.tsx'
import { Icon } from '../parts/icon.tsx'
import { Card } from './card.tsx'

function Quoted({ title, texts }: Quote) {
  return (
    <div>
      <h3>
        <Escaped text={title} oneLine />
      </h3>
      {texts.map(({ label, text }) => (
        <>
          {label && (
            <p class="tl-muted">
              <Escaped text={`${label}:`} oneLine />
            </p>
          )}
          <pre class="tl-quote">
            <Escaped text={text} isQuote />
          </pre>
        </>
      ))}
    </div>
  )
}

function File({ title, raw, request }: FileText & { request: ApprovalRequest }) {
  const store = useStore()
  const { path, diff } = raw
  const edit = diff && { approvalId: request.id, path }
  return (
    <div>
      <div class="tl-row">
        <h3>
          <Escaped text={title} oneLine />
        </h3>
        {edit && store.host.showDiff && (
          <button
            type="button"
            class="tl-quiet"
            onClick={() => store.attempt(() => store.host.showDiff?.(edit))}
          >
            Open diff
          </button>
        )}
      </div>
      {diff && <Diff diff={diff} />}
    </div>
  )
}

/** What a call would do, in full, and why it asks. */
function Subject(props: ApprovalText & { request: ApprovalRequest }) {
  const { quotes, files, purpose, reasons, request } = props
  return (
    <>
      {quotes.map(quote => (
        <Quoted {...quote} />
      ))}
      {files.map(file => (
        <File {...file} request={request} />
      ))}
      {(purpose ? [purpose, ...reasons] : reasons).map(reason => (
        <p class="tl-muted">
          <Escaped text={reason} oneLine />
        </p>
      ))}
    </>
  )
}

function Notes({ warning, always, sandbox }: ApprovalText) {
  return (
    <div class="tl-card-notes">
      {warning && (
        <p class="tl-notice tl-error">
          <Icon name="warning" label="Warning" />
          <Escaped text={warning} oneLine />
        </p>
      )}
      {always && (
        <p class="tl-muted">
          <Escaped text={always} oneLine />
        </p>
      )}
      {sandbox && <p class="tl-muted">{sandbox}</p>}
    </div>
  )
}

export function Approval({ request }: { readonly request: Request & { type: 'approval' } }) {
  const { decisions, revision } = request
  const action = 'approval.respond' as const
  const { cwd } = useStore().state
  // `Escaped` spells characters out itself, so that it can mark them.
  const text = useMemo(() => describeApproval(request, cwd, raw => raw), [request, cwd])
  const subject = useMemo(() => <Subject {...text} request={request} />, [text])
  const answers = approvalChoicesOf(request)
    .filter(decision => decision !== 'redirect')
    .map(decision => ({
      label: decisionLabels[decision].button,
      action,
      args: { ...responseFor(decision), revision },
    }))
  const words = {
    prompt: 'Or say what to do instead',
    action,
    args: (feedback: string) => ({ decision: 'redirect', revision, feedback }),
  }
  return (
    <Card
      request={request}
      icon="shield"
      title="Approval needed"
      notes={<Notes {...text} />}
      answers={answers}
      words={decisions.includes('redirect') ? words : undefined}
    >
      {subject}
    </Card>
  )
}
