/**
 * Each copy of Temporal's SDK puts its message types into one registry of protobufjs, and a second copy then fails to
 * load. A host program may have its own copy, loaded before or after Qanat's. So Qanat's gets a registry to itself.
 */
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
const protos = require.resolve('@temporalio/proto');
const { roots } = createRequire(protos)('protobufjs/light') as { roots: { __temporal?: unknown } };

const hosts = roots.__temporal;
roots.__temporal = undefined;
require(protos);
roots.__temporal = hosts;
