import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsClient } from 'aws4fetch';
import { freePort } from '../../src/embedded/server.ts';
import { ARCHITECTURE, archiveInstaller, condaInstallers, fillCache } from '../../src/system/programs/cache.ts';
import { scratchFolder } from '../support/folders.ts';

export const CREDENTIALS = { AWS_ACCESS_KEY_ID: 'tester', AWS_SECRET_ACCESS_KEY: 'tester-secret' };
const RELEASE = `https://github.com/seaweedfs/seaweedfs/releases/download/4.18/${process.platform}_${ARCHITECTURE}.tar.gz`;

/** A real S3 server on loopback that checks signatures, with one bucket named `values`. */
export async function startS3(): Promise<{ endpoint: string; stop(): Promise<void> }> {
  const installers = [...condaInstallers('seaweedfs', process.env), archiveInstaller(RELEASE, 'weed')];
  const weed = await fillCache('weed', installers, process.env);
  const { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey } = CREDENTIALS;
  const identities = [{ name: 'tester', credentials: [{ accessKey, secretKey }], actions: ['Admin'] }];
  const folder = scratchFolder({ 's3.json': JSON.stringify({ identities }) });

  const names = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = await Promise.all(names.map(() => freePort()));
  const options = {
    ...Object.fromEntries(names.map((name, index) => [name, ports[index]])),
    ip: '127.0.0.1',
    dir: folder,
    s3: true,
    's3.config': join(folder, 's3.json'),
    's3.port.iceberg': 0,
    's3.localSocket': 's3.sock',
    'filer.localSocket': 'filer.sock',
    'master.peers': 'none',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 16,
    'volume.max': 100,
    'volume.minFreeSpace': '1MiB',
  };
  const args = Object.entries(options).map(([name, value]) => `-${name}=${value}`);
  const server = spawn(weed, ['server', ...args], { cwd: folder, stdio: 'ignore' });
  const exited = once(server, 'exit');
  const stop = async () => void (server.kill('SIGKILL') && (await exited));

  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const aws = new AwsClient({ accessKeyId: accessKey, secretAccessKey: secretKey, service: 's3', retries: 0 });
  const put = (path: string) => aws.fetch(`${endpoint}/${path}`, { method: 'PUT' }).catch(() => undefined);
  for (let attempt = 0; attempt < 600 && server.exitCode === null; attempt++) {
    await put('values');
    if ((await put('values/ready'))?.ok) return { endpoint, stop };
    await sleep(100);
  }
  await stop();
  throw new Error('SeaweedFS did not start');
}
