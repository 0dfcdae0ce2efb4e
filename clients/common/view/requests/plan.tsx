import { useMemo } from 'preact/hooks'
import type { Request } from '../../conversation/index.ts'
import { acceptancesOf, modes, staysInPlan } from '../../wording/index.ts'
import { Markdown } from '../parts/markdown.tsx'
import { Card } from './card.tsx'

export function Plan({ request }: { readonly request: Request & { type: 'plan' } }) {
  const { plan, mode } = request
  const action = 'plan.respond' as const
  const text = useMemo(() => <Markdown text={plan} />, [plan])
  const { mayAccept, mayAcceptEdits, mayAskFirst } = acceptancesOf(request)
  const edits = mayAcceptEdits ? ', and “with edits” lets it edit files unasked' : ''
  const withEdits = {
    label: 'Accept with edits',
    action,
    args: { decision: 'accept', mode: 'accept-edits' },
  }
  return (
    <Card
      request={request}
      icon="list"
      title="Plan to review"
      notes={
        <div class="tl-card-notes">
          <p class="tl-muted">
            {mayAccept
              ? `“Accept” goes on in the mode “${modes[mode].label}”${edits}.`
              : staysInPlan}
          </p>
        </div>
      }
      answers={[
        ...(mayAccept ? [{ label: 'Accept', action, args: { decision: 'accept', mode } }] : []),
        ...(mayAcceptEdits ? [withEdits] : []),
        ...(mayAskFirst
          ? [
              {
                label: 'Accept, but ask first',
                action,
                args: { decision: 'accept', mode: 'default' },
              },
            ]
          : []),
        { label: 'Reject', action, args: { decision: 'reject' } },
      ]}
      words={{
        prompt: 'Or say what to change',
        action,
        args: feedback => ({ decision: 'revise', feedback }),
      }}
    >
      {text}
    </Card>
  )
}
