// The workflows of a service that knows nothing of Qanat.
import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  proxyActivities,
  setHandler,
} from '@temporalio/workflow';

const { note } = proxyActivities({ startToCloseTimeout: '10s' });

export async function echo(...args) {
  return args;
}

export async function refuse() {
  throw ApplicationFailure.nonRetryable('The card was declined', 'CardError');
}

/** Ends at the signal `go`. */
export async function hold(file) {
  let isOver = false;
  setHandler(defineSignal('go'), () => {
    isOver = true;
  });
  try {
    await note(file, 'began');
    await condition(() => isOver);
    return 'released';
  } finally {
    if (!isOver) await CancellationScope.nonCancellable(() => note(file, 'cancelled'));
  }
}
