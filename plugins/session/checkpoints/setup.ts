import type { Entry } from 'taploop'
import type { TaskInfo } from 'taploop/kit'
import type { Recorder, Sources } from './recorder.ts'
import type { Timeline } from './timeline.ts'

/** One session's checkpoints. */
export interface Setup extends Sources {
  readonly timeline: Timeline
  readonly recorder: Recorder
  /** The background tasks that are running. */
  readonly tasks: ReadonlyMap<string, TaskInfo>
  /** The whole log. Let go of it soon, since it has the contents of files. */
  readLog(): Promise<readonly Entry[]>
}
