// Runs a pipeline with only Temporal's client, as a program in any language would.
import { randomUUID } from 'node:crypto';
import { ApplicationFailure, Client, Connection, WorkflowFailedError } from '@temporalio/client';
import type { Order, RunResult } from 'qanat';

const definition = `
pipeline: share
steps:
  - transform: {value: "ctx.total / ctx.people"}
`;

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
const client = new Client({ connection });

for (const people of [4, 0]) {
  try {
    const { output } = await client.workflow.execute<(order: Order) => Promise<RunResult>>('runPipeline', {
      taskQueue: process.env.QANAT_TASK_QUEUE ?? 'qanat',
      workflowId: `share-${randomUUID()}`,
      args: [{ definition, input: { total: 100, people } }],
    });
    console.log(output);
  } catch (error) {
    if (!(error instanceof WorkflowFailedError && error.cause instanceof ApplicationFailure)) throw error;
    console.log(`failed: ${error.cause.type}`);
  }
}
await connection.close();
