import { DBOS } from '@dbos-inc/dbos-sdk';
import { inLanes } from '../measure.js';
import { serve, sh } from './app.js';

const command = DBOS.registerStep(sh, { name: 'command' });
// The steps start in the order of the list, whichever ends first, so a sliding window replays.
const workflow = DBOS.registerWorkflow(
  (commands, width) => inLanes(commands.length, width, (at) => command(commands[at])),
  {
    name: 'commands',
  },
);

DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.argv[2], logLevel: 'error' });
await DBOS.launch();
serve(({ id, commands, width }) => DBOS.withNextWorkflowID(id, () => workflow(commands, width)));
