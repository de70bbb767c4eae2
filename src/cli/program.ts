import { dispatch } from './dispatch.ts';
import { deliver, failure } from './output/command-output.ts';
import { interruption } from './signals.ts';

const args = process.argv.slice(2);
const flags = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
// Read by hand, since a command line that cannot be parsed is answered in JSON too.
const json = flags.includes('--json');

const crash = new Promise<never>((_, reject) => process.on('uncaughtException', reject));
const output = await Promise.race([interruption(), crash, dispatch(args)]).catch(failure);

// All output has been flushed by now. A long poll or a retry timer must not keep the user waiting.
process.exit(await deliver(output, json));
