// What each way in costs on top of Temporal itself.
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, echoes, here, run, SANDBOX_OFF } from './lab.js';
import { alternate, bound, compare, median, time } from './measure.js';

const FILES = { 'pipelines/one.yaml': echoes(1, 'one'), 'qanat.yaml': SANDBOX_OFF };
const bare = (...args) => run(process.execPath, [here('baseline/client.js'), ...args]);

export async function warm(lab) {
  const address = await lab.tunedServer();
  const [plain, project, embedded] = [
    await lab.baseline(address),
    await lab.project(address, FILES),
    await lab.project(undefined, FILES),
  ];
  const { run_id: id } = await project.result({ pipeline: 'one' });
  const times = await alternate(
    {
      bare: [() => bare('run', address, plain.taskQueue, 'one', '0'), '0\n'],
      byName: [() => project.cli('run', 'one'), '0\n'],
      byPath: [() => project.cli('run', 'pipelines/one.yaml'), '0\n'],
      embedded: [() => embedded.cli('run', 'one'), '0\n'],
      bareStatus: [() => bare('status', address, id), /COMPLETED/],
      status: [() => project.cli('status', id), /ok/],
      node: [() => run(process.execPath, ['-e', '0']), ''],
      validate: [() => project.cli('validate', 'pipelines/one.yaml'), /./],
    },
    11,
  );
  compare('warm `qanat run NAME`, against a bare client process', times.byName, times.bare, '<= 1.2');
  compare('warm `qanat run FILE`', times.byPath, times.bare, '<= 1.2');
  compare('warm `qanat run NAME` on the embedded server', times.embedded, times.bare, '<= 1.2');
  compare('`qanat status`', times.status, times.bareStatus, '<= 1.2');
  compare('`qanat validate`, against `node -e 0`', times.validate, times.node, '<= 4');

  const [mcp, client] = [await lab.mcp(project), await lab.client(address)];
  const order = () => ({ taskQueue: project.taskQueue, workflowId: crypto.randomUUID(), args: [{ pipeline: 'one' }] });
  const calls = await alternate(
    {
      plain: [() => plain.execute('one', 0), 0],
      temporal: [async () => (await client.workflow.execute('runPipeline', order())).output, 0],
      library: [() => project.output({ pipeline: 'one' }), 0],
      mcp: [
        async () =>
          (await mcp.callTool({ name: 'run_pipeline', arguments: { name: 'one' } })).structuredContent.data.output,
        0,
      ],
    },
    51,
  );
  compare(
    'a one-step run from a connected Temporal client, against a one-activity workflow',
    calls.temporal,
    calls.plain,
    '<= 1.2',
  );
  compare('the same from the library, against that client', calls.library, calls.temporal, '<= 1.2');
  compare('the same over MCP, against that client', calls.mcp, calls.temporal, '<= 2');
  await sleep(3000);
  bound('an idle worker', project.memoryMb('VmRSS'), 300, 'MB');
}

export async function cold(lab) {
  const times = [];
  while (times.length < 3) {
    const options = { cwd: lab.folder(FILES), env: { ...process.env, TEMPORAL_ADDRESS: undefined } };
    const cli = (...args) => run(process.execPath, [CLI, ...args], options);
    times.push(await time(() => cli('run', 'one'), '0\n').finally(() => cli('down')));
  }
  bound('a cold start, to the first result', median(times) / 1000, 4, 's');
}
