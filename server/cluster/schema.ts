/** Channels of NOTIFY. Each payload is a session's instance. */
export const channels = {
  requests: 'taploop_requests',
  answers: 'taploop_answers',
  events: 'taploop_events',
  expire: 'taploop_expire',
  move: 'taploop_move',
} as const
