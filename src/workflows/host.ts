import { CancellationScope, defineQuery, setHandler } from '@temporalio/workflow';
import { QanatError } from '../common/errors.ts';
import { isMap } from '../common/json.ts';
import {
  PROGRESS_QUERY,
  type Progress,
  type ProgressRequest,
  STOP_SIGNAL,
  type StopRequest,
} from '../protocol/messages.ts';
import { toFailure } from './failure.ts';
import { openQuestions } from './questions.ts';
import { hear } from './signals.ts';
import { Stop } from './stop.ts';
import { progress } from './trace.ts';

/** What every workflow of a run does around its work: it tells its progress, and turns a cancellation into a `Stop`. */
export async function host<T>(body: (stop: Stop) => Promise<T>): Promise<T> {
  const stop = new Stop();
  CancellationScope.current().cancelRequested.catch(() => stop.request());
  hear<StopRequest>(STOP_SIGNAL, ({ now }) => stop.request(now === true));
  setHandler(defineQuery<Progress, [ProgressRequest?]>(PROGRESS_QUERY), (request) => ({
    ...progress(isMap(request) ? request : {}),
    questions: openQuestions(),
  }));
  try {
    return await CancellationScope.nonCancellable(() => body(stop));
  } catch (error) {
    throw error instanceof QanatError ? toFailure(error, { error: error.fault }) : error;
  }
}
