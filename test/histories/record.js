import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { Lab } from '../../bench/lab.js';
import { filesIn, fixedProject, startFakeModel } from './release.js';
import { respond } from './scenarios.js';

/** Runs a set of scenarios in the new folder `root`, on a server of its own. Gives the histories and their large values. */
export async function record(release, root, { files, run }) {
  const lab = new Lab();
  try {
    const model = await startFakeModel({ respond });
    lab.defer(model.close);
    const address = await lab.tunedServer();
    const settings = files['qanat.yaml'].replace('MODEL_URL', model.url);
    fixedProject(lab, root, { ...files, note: 'x', 'marks/.keep': '', 'qanat.yaml': settings });
    // A run's variables are in its history.
    const env = { PATH: '/usr/bin:/bin', HOME: '/nonexistent', TEMPORAL_ADDRESS: address };
    lab.spawn([release.cli, 'worker'], { cwd: root, env });
    const qanat = await release.connect({ root, address });
    lab.defer(() => qanat.close());
    await run(qanat);

    const client = await lab.client(address);
    const histories = [];
    for await (const { workflowId, runId, type } of client.workflow.list({ query: "WorkflowId != ''" })) {
      if (type.startsWith('temporal-')) continue;
      const history = JSON.parse(historyToJSON(await client.workflow.getHandle(workflowId, runId).fetchHistory()));
      histories.push({ workflowId, type, history });
    }
    const stored = join(root, '.qanat/values');
    const values = (existsSync(stored) ? filesIn(stored) : []).map((path) => [relative(root, path), readFileSync(path, 'utf8')]);
    return { histories, files: Object.fromEntries(values) };
  } finally {
    await lab.close();
  }
}
