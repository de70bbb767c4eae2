import { proxyActivities } from '@temporalio/workflow';
import type { TriggerActivities } from '../../protocol/triggers.ts';
import { FOR_EVER } from '../history.ts';

export const triggerActivities = () =>
  proxyActivities<TriggerActivities>({ startToCloseTimeout: '1 day', heartbeatTimeout: 3000, retry: FOR_EVER });
