// A service with its own copy of Temporal's SDK, which embeds Qanat beside its own worker.
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { connect, createWorker } from 'qanat';

const { TEMPORAL_ADDRESS: address, QANAT_TASK_QUEUE } = process.env;
const connection = await NativeConnection.connect({ address });
const queue = `${QANAT_TASK_QUEUE}-own`;
const own = await Worker.create({ connection, taskQueue: queue, activities: { double: async (n) => n * 2 } });
const client = new Client({ connection: await Connection.connect({ address }) });
const qanat = await connect({ client });
const definition = `pipeline: main\nsteps: [{activity: {name: double, queue: ${queue}, args: [21]}}]`;

async function runWith(given) {
  const worker = await createWorker({ connection: given });
  console.log((await worker.runUntil(qanat.run({ definition }))).data.output);
}

await own.runUntil(async () => {
  await runWith(connection);
  delete process.env.TEMPORAL_ADDRESS;
  await runWith(connection).catch((error) => console.log(error.kind));
  await runWith({ address });
});
await Promise.all([qanat.close(), client.connection.close(), connection.close()]);
