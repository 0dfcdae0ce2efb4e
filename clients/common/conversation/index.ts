// One conversation as a person sees it. It needs no Node, DOM or terminal, so any client can use it.
export { type Follower, follow, type Source } from './follow.ts'
export { isOpen } from './items.ts'
export { noticeOf } from './notices.ts'
export { emptyConversation, reduce } from './reduce.ts'
export { userItem } from './transcript.ts'
export type * from './types.ts'
