/**
 * On a shared server, the text of a failure goes into a payload, which is encrypted. The SDK puts it back by itself.
 * The build makes a file of this that the SDK can `require`.
 */
import { DefaultFailureConverter, type Payload, type ProtoFailure } from '@temporalio/common';
import { payloadConverter } from '../../protocol/payload-converter.ts';
import { PLAIN_CLIENT_REFUSAL } from '../../protocol/unsigned.ts';

const HIDDEN = 'Encrypted. `qanat status` shows it.';

export function hideText(failure: ProtoFailure): ProtoFailure {
  const { message, stackTrace, cause } = failure;
  const hidden = { ...failure, stackTrace: '', cause: cause && hideText(cause) };
  if (message === HIDDEN) return hidden;
  // The client that is refused has no key, and would fail on encrypted details before it showed the message.
  if (message === PLAIN_CLIENT_REFUSAL)
    return { message, applicationFailureInfo: { ...failure.applicationFailureInfo, details: undefined } };
  const encodedAttributes = payloadConverter.toPayload({ message, stack_trace: stackTrace }) as Payload;
  return { ...hidden, message: HIDDEN, encodedAttributes };
}

class HidingFailureConverter extends DefaultFailureConverter {
  override errorToFailure(...args: Parameters<DefaultFailureConverter['errorToFailure']>): ProtoFailure {
    return hideText(super.errorToFailure(...args));
  }
}

export const failureConverter = new HidingFailureConverter();
