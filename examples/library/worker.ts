// A Qanat worker with a custom tool, and a plain Temporal worker, on one connection.
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { connect, createWorker, defineTool } from 'qanat';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund',
  description: 'Refunds an order.',
  input: z.object({ order: z.string(), cents: z.number().int() }),
  run: ({ order, cents }, { idempotencyKey }) => ({ receipt: `${order}: ${cents / 100}`, key: idempotencyKey }),
});

const definition = `
pipeline: apologise
steps:
  - tool: {name: refund, args: {order: !expr ctx.order, cents: 1250}}
  - transform: {value: "pipe.receipt"}
`;

const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const yours = await Worker.create({ connection, taskQueue: 'billing', activities: { ping: async () => 'pong' } });
const pipelines = await createWorker({ connection, tools: [refund] });
const qanat = await connect({ client: new Client({ connection }) });

// A real service would end with `await Promise.all([yours.run(), pipelines.run()])`.
const result = await yours.runUntil(pipelines.runUntil(qanat.run({ definition, input: { order: 'A-17' } })));
console.log(result.status === 'ok' ? result.data.output : result);
await connection.close();
