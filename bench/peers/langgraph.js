import { entrypoint, task } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { inLanes } from '../measure.js';
import { serve, sh } from './app.js';

const command = task('command', sh);
const workflow = entrypoint(
  { name: 'commands', checkpointer: SqliteSaver.fromConnString('checkpoints.db') },
  ({ commands, width }) => inLanes(commands.length, width, (at) => command(commands[at])),
);

serve(({ id, commands, width, isResumed }) =>
  workflow.invoke(isResumed ? null : { commands, width }, { configurable: { thread_id: id }, durability: 'sync' }),
);
