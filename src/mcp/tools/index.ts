import { QanatError } from '../../common/errors.ts';
import { clip, didYouMean } from '../../common/text.ts';
import { PIPELINE_PREFIX } from '../../dsl/checks/launch-tools.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import { definitionNamed, listPipelines, registryOf } from '../../project/pipelines/registry.ts';
import type { Caller } from '../caller.ts';
import { toolNamesOf } from '../names.ts';
import type { Tool } from '../tool.ts';
import { launchersFor, VALIDATE } from './launchers.ts';
import { registeredTool } from './registered.ts';
import { RETRY } from './retry.ts';
import { CANCEL, INBOX, STATUS } from './runs.ts';

/** These come with any of the four launch tools, which are of little use without them. */
const COMPANIONS = [VALIDATE, STATUS, CANCEL, INBOX, RETRY];

type Offer = { tool: Tool; allowed: boolean };
type Rights = Awaited<ReturnType<Caller['rights']>>;

const fixedOffers = async (caller: Caller, may: Rights): Promise<Offer[]> => [
  ...(await launchersFor(caller)).map((tool) => ({ tool, allowed: may(tool.listed.name) })),
  ...COMPANIONS.map((tool) => ({ tool, allowed: may() || may(tool.listed.name) })),
];

const registeredOffers = ({ project }: Caller, may: Rights): Offer[] =>
  listPipelines(project).pipelines.map((each) => ({
    tool: registeredTool(each),
    allowed: may(...toolNamesOf(each.name)),
  }));

/** The tools that the caller may use, as qanat.yaml and pipelines/ are now. */
export async function toolsFor(caller: Caller): Promise<Tool[]> {
  const may = await caller.rights();
  return [...(await fixedOffers(caller, may)), ...registeredOffers(caller, may)].flatMap(({ tool, allowed }) =>
    allowed ? tool : [],
  );
}

/** Throws `denied` for a tool that is hidden from the caller, and `invalid` for one that does not exist. */
export async function findTool(caller: Caller, name: string): Promise<Tool> {
  const may = await caller.rights();
  const isRegistered = name.startsWith(PIPELINE_PREFIX);
  const offers = isRegistered ? registeredOffers(caller, may) : await fixedOffers(caller, may);
  const offer = offers.find(({ tool }) => tool.listed.name === name);
  if (offer?.allowed) return offer.tool;
  if (offer) {
    const { identity } = caller;
    const advice = `To allow it, add it to identities.${identity}.tools in qanat.yaml.`;
    throw new QanatError('denied', `The identity "${identity}" may not use the tool ${name}. ${advice}`);
  }
  // A client may still list a pipeline whose file has since been broken.
  const pipeline = name.slice(PIPELINE_PREFIX.length);
  if (isRegistered && may(name)) refuseErrors(definitionNamed(pipeline, registryOf(caller.project)).diagnostics);
  const names = (await toolsFor(caller)).map(({ listed }) => listed.name);
  throw new QanatError('invalid', `There is no tool '${clip(name, 80)}'.${didYouMean(name, names)}`);
}
