import type { Qanat } from '../../client/qanat.ts';
import type { Run } from '../../client/run.ts';
import { type Text, yellow } from '../../render/text.ts';

/** Says so if a fleet's run does not get a value that this terminal has. It waits for the run's admission. */
export async function ignoredVariablesText({ link }: Qanat, run: Run): Promise<Text> {
  if (!run.isNew || (await link.connected()).endpoint.signingKey) return undefined;
  // If the server cannot be read, the wait for the result reports that.
  const names = await run.differingVariables().catch(() => []);
  if (names.length === 0) return undefined;
  return yellow(
    `This terminal's ${names.join(', ')} ${names.length > 1 ? 'are' : 'is'} not used: in a fleet, a run gets the variables ` +
      'of its worker, which differ. To choose a value for one run, make it an input of the pipeline.',
  );
}
