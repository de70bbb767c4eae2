/**
 * The public values of Temporal's SDK that a client needs. They are loaded with `require`: to `import` a CommonJS
 * package, Node first scans all the source that it re-exports, which takes a fifth of the time of a short `qanat run`.
 */
import { createRequire } from 'node:module';
import type * as client from '@temporalio/client';
import type * as common from '@temporalio/common';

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

export const { ExternalStorage, optionalTsToMs } = require('@temporalio/common') as typeof common;
