/**
 * The values of Temporal's SDK that a client needs. They are required, because to `import` a CommonJS package Node
 * first scans the source of all that it re-exports, and that is a fifth of the time of a short `qanat run`.
 */
import { createRequire } from 'node:module';
import type * as client from '@temporalio/client';
import type * as common from '@temporalio/common';
import type * as internal from '@temporalio/common/internal/internal-non-workflow';

const require = createRequire(import.meta.url);

export type Client = client.Client;
export type Connection = client.Connection;

export const {
  ApplicationFailure,
  CancelledFailure,
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcDeadlineError,
  isGrpcServiceError,
  isRetryableError,
  makeGrpcRetryInterceptor,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
} = require('@temporalio/client') as typeof client;

export const { ExternalStorage } = require('@temporalio/common') as typeof common;

export const { decodeFromPayloadsAtIndex, externalStorageRetrieveVisitOptions } =
  require('@temporalio/common/internal/internal-non-workflow') as typeof internal;
