/** What a client relies on that Temporal's SDK does not promise. Check each when the SDK is upgraded. */
import type { Payload } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';

/** The local activity that a marker of the history records, in the format of the SDK's core. */
export function localActivityOf(
  event: temporal.api.history.v1.IHistoryEvent,
): { type: string; result?: Payload } | undefined {
  const { markerName, details } = event.markerRecordedEventAttributes ?? {};
  const data = details?.data?.payloads?.[0]?.data;
  if (markerName !== 'core_local_activity' || !data) return undefined;
  return { type: JSON.parse(Buffer.from(data).toString()).activity_type, result: details.result?.payloads?.[0] };
}
