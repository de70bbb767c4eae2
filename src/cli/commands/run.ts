import { findProject } from '../../project/project.ts';
import type { RunRequest } from '../../protocol/request.ts';
import type { CliCommand } from '../command.ts';
import { declareInput, type InputOptions, readInput } from '../launch/input.ts';
import { declareRunOptions, type RunFlags, runOptionsOf } from '../launch/run-options.ts';
import { declareLaunch, type LaunchOptions, launch } from '../launch/start-run.ts';
import { requestFor, sayWarnings } from '../launch/target.ts';
import { declareWatch } from '../watch/follow-run.ts';

type Options = InputOptions & LaunchOptions & RunFlags & { as?: string; dryRun?: boolean; cache: boolean };

export default {
  examples: [
    'qanat run pipelines/report.yaml -i since=v1.2',
    'qanat run review -i diff=@change.patch --json',
    'qanat run classify --sample 5 --model small --max-cost 0.50',
    'qanat run convert --input-file batch.yaml --detach --id batch-7',
  ],
  declare(command) {
    declareInput(command.argument('<pipeline>', 'a file, or the name of a pipeline in pipelines/'));
    declareWatch(declareLaunch(declareRunOptions(command)))
      .option('--as <identity>', 'launch as this identity of qanat.yaml')
      .option('--no-cache', 'run the steps that have `cache` in any case, and refresh their entries')
      .option('--dry-run', 'list what it could do, and run nothing');
  },
  async run(target, options) {
    const project = findProject();
    const what = await requestFor(project, target);
    // With `input_text`, even an empty one, a missing input is asked for in the command line's terms.
    const request: RunRequest = {
      ...what,
      input_text: {},
      ...(await readInput(options)),
      identity: options.as,
      ...runOptionsOf(options),
    };
    if (!options.cache) request.no_cache = true;
    if (options.dryRun) return (await import('../launch/dry-run.ts')).dryRun(project, request);

    // The worker checks every run. A file is checked here too, so that a broken one starts no server.
    if (request.file !== undefined) {
      const { planRequest } = await import('../../project/pipelines/plan-request.ts');
      const { warnings } = await planRequest(project, request).catch(async (error) => {
        // Tools are slow to load, so they are loaded only for a broken file, to report all its mistakes at once.
        await planRequest(project, request, (await import('../launch/catalog.ts')).offlineCatalog(project));
        throw error;
      });
      if (!options.events) await sayWarnings(warnings);
    }
    const qanat = await (await import('../../connect.ts')).connect();
    return launch(qanat, options, ({ on_settle, ...start }) => qanat.start({ ...request, on_settle }, start));
  },
} satisfies CliCommand<[string, Options]>;
