import { useMemo } from 'preact/hooks'
import type { ApprovalRequest, Examined } from 'taploop/plugins'
import {
  fileTitleOf,
  grantKinds,
  type Quote,
  quotesOf,
  type Request,
  reasonsOf,
  wholeDiff,
} from '../../conversation/index.ts'
import { useStore } from '../parts/context.tsx'
import { Diff } from '../parts/diff.tsx'
import { Escaped } from '../parts/escaped.tsx'
import { Icon } from '../parts/icon.tsx'
import { Card } from './card.tsx'

const labels = { once: 'Allow once', always: 'Always allow', reject: 'Reject' } as const

function Quoted({ title, texts }: Quote) {
  return (
    <div>
      <h3>
        <Escaped text={title} oneLine />
      </h3>
      {texts.map(({ label, text }) => (
        <>
          {label !== undefined && (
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

function File(props: { operation: Examined<'read' | 'edit'>; request: ApprovalRequest }) {
  const store = useStore()
  const { operation, request } = props
  const { path } = operation
  const diff = wholeDiff(operation)
  const edit = diff && { callId: request.call.id, approvalId: request.id, path, diff }
  return (
    <div>
      <div class="tl-row">
        <h3>
          <Escaped text={fileTitleOf(operation, store.state.cwd)} oneLine />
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
function Subject({ request }: { readonly request: ApprovalRequest }) {
  const { cwd } = useStore().state
  const { asks } = request
  const files = new Map(
    asks.flatMap(({ operation }) =>
      operation?.kind === 'read' || operation?.kind === 'edit'
        ? [[`${operation.kind} ${operation.path}`, operation] as const]
        : [],
    ),
  )
  return (
    <>
      {quotesOf(request, cwd).map(quote => (
        <Quoted {...quote} />
      ))}
      {[...files.values()].map(operation => (
        <File operation={operation} request={request} />
      ))}
      {reasonsOf(request).map(reason => (
        <p class="tl-muted">
          <Escaped text={reason} oneLine />
        </p>
      ))}
    </>
  )
}

function Notes({ request }: { readonly request: ApprovalRequest }) {
  const { warning, grants, decisions } = request
  return (
    <div class="tl-card-notes">
      {warning && (
        <p class="tl-notice tl-error">
          <Icon name="warning" label="Warning" />
          <Escaped text={warning} oneLine />
        </p>
      )}
      {decisions.includes('always') && (
        <p class="tl-muted">
          “Always” allows{' '}
          {grants.map(({ kind, subject, scope }, index) => (
            <>
              {index > 0 && ', and '}
              {grantKinds[kind]}
              <b>
                <Escaped text={subject} oneLine />
              </b>{' '}
              for this {scope}
            </>
          ))}
          .
        </p>
      )}
    </div>
  )
}

export function Approval({ request }: { readonly request: Request & { type: 'approval' } }) {
  const { decisions, revision } = request
  const action = 'approval.respond'
  const subject = useMemo(() => <Subject request={request} />, [request])
  const answers = (['once', 'always', 'reject'] as const)
    .filter(decision => decisions.includes(decision))
    .map(decision => ({ label: labels[decision], action, args: { decision, revision } }))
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
      notes={<Notes request={request} />}
      answers={answers}
      words={decisions.includes('redirect') ? words : undefined}
    >
      {subject}
    </Card>
  )
}
