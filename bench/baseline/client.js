// A bare Temporal client process: `run ADDRESS QUEUE TYPE JSON` executes a workflow, `status ADDRESS ID` looks one up.
import { Client, Connection } from '@temporalio/client';

const [verb, address, ...rest] = process.argv.slice(2);
const client = new Client({ connection: await Connection.connect({ address }) });
if (verb === 'run') {
  const [taskQueue, type, argument] = rest;
  const options = { taskQueue, workflowId: crypto.randomUUID(), args: [JSON.parse(argument)] };
  console.log(JSON.stringify(await client.workflow.execute(type, options)));
} else {
  const handle = client.workflow.getHandle(rest[0]);
  console.log((await handle.describe()).status.name, JSON.stringify(await handle.result()));
}
process.exit(0);
