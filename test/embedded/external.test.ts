import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { externalEndpoint } from '../../src/client/connection/endpoint.ts';
import { openConnection } from '../../src/client/connection/open.ts';
import { scratchFolder } from '../support/folders.ts';

const TEMPORAL_ADDRESS = process.env.QANAT_TEST_ADDRESS!;

test('without an address there is no external server', () => {
  expect(externalEndpoint({ TEMPORAL_ADDRESS: '', TEMPORAL_NAMESPACE: 'team' })).toBeUndefined();
});

test("Temporal's standard variables make the endpoint", () => {
  const folder = scratchFolder({ 'client.pem': 'certificate' });
  const endpoint = externalEndpoint({
    TEMPORAL_ADDRESS: 'temporal.example',
    TEMPORAL_NAMESPACE: 'team',
    TEMPORAL_API_KEY: 'key',
    TEMPORAL_GRPC_META_X_TENANT: 'blue',
    TEMPORAL_TLS_CLIENT_CERT_PATH: join(folder, 'client.pem'),
    TEMPORAL_TLS_CLIENT_KEY_DATA: 'private',
    TEMPORAL_TLS_SERVER_NAME: 'inner.example',
    QANAT_TASK_QUEUE: 'reports',
  });
  expect(endpoint).toEqual({
    address: 'temporal.example:7233',
    namespace: 'team',
    taskQueue: 'reports',
    apiKey: 'key',
    metadata: { 'x-tenant': 'blue' },
    tls: {
      clientCertPair: { crt: Buffer.from('certificate'), key: Buffer.from('private') },
      serverNameOverride: 'inner.example',
    },
  });
});

test.each([
  [{ TEMPORAL_ADDRESS: 'http://temporal.example:7233' }, /Write host:port/],
  [{ TEMPORAL_ADDRESS: 'temporal.example:99999' }, /Write host:port/],
  [{ TEMPORAL_TLS: 'maybe' }, /Write true or false/],
  [{ TEMPORAL_TLS_CLIENT_KEY_DATA: 'private' }, /needs both/],
  [{ TEMPORAL_TLS_SERVER_CA_CERT_PATH: 'no-such.pem' }, /TEMPORAL_TLS_SERVER_CA_CERT_PATH cannot be read/],
])('%j is refused', (env, message) => {
  expect(() => externalEndpoint({ TEMPORAL_ADDRESS, ...env })).toThrow(message);
});

test('a namespace that the server lacks is named', async () => {
  await expect(
    openConnection(externalEndpoint({ TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE: 'absent' })!),
  ).rejects.toMatchObject({
    kind: 'setup',
    message: expect.stringContaining('has no namespace "absent"'),
  });
});

test('a server that accepts and never answers is a set-up error', async () => {
  const silent = createServer((socket) => socket.unref()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  const address = `127.0.0.1:${(silent.address() as AddressInfo).port}`;
  const error = await openConnection(externalEndpoint({ TEMPORAL_ADDRESS: address })!).catch((thrown) => thrown);
  silent.close();
  expect(error).toMatchObject({ kind: 'setup', message: expect.stringContaining(`${address} does not answer`) });
});
