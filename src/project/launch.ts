import type { Catalog } from '../dsl/catalog.ts';
import { checkProgram } from '../dsl/checks/index.ts';
import type { Definition } from '../dsl/definition.ts';
import { type Diagnostic, QanatError } from '../dsl/errors.ts';
import { refuseErrors } from '../dsl/findings.ts';
import { resolveInput } from '../dsl/inputs.ts';
import type { JsonMap } from '../dsl/json.ts';
import { type Library, layered, libraryOf, suspectsOf } from '../dsl/library.ts';
import { link, type Program } from '../dsl/link.ts';
import { didYouMean } from '../dsl/nearest.ts';
import { INLINE_FILE, readDefinition } from '../dsl/parse.ts';
import type { Plan } from '../dsl/plan.ts';
import type { Order } from '../protocol/order.ts';
import { SETTLE_WORDS } from '../protocol/triggers.ts';
import { readDefinitionText } from './folder.ts';
import type { Project } from './project.ts';
import { definitionNamed, listPipelines, locateFile, registryOf } from './registry.ts';
import { withValidators } from './validators.ts';

/** A model often wraps what it writes in a Markdown code block. */
const FENCED = /^(\s*)```.*(\r?\n[\s\S]*\n)[ \t]*```\s*$/;

export interface Planned {
  plan: Plan;
  /** Typed, and with its defaults. */
  input: JsonMap;
  warnings: Diagnostic[];
}

export interface PlanOptions {
  /** Check it for any input, as `validate` does, and not for the order's. */
  anyInput?: boolean;
}

/** Gives the catalog for a plan, which may have mistakes and is only to be searched for names. */
export type CatalogSource = (plan: Plan) => Promise<Catalog>;

/** The order that runs a file. It carries the files beside it that it calls, since the worker may not see them. */
export async function orderForFile(project: Project, given: string): Promise<Order> {
  const { path, file, folder } = locateFile(project, given);
  const definition = readDefinitionText(path, file);
  const entry = readDefinition(definition, file);
  const [siblings, registry] = [folder.library(), registryOf(project)];
  const carried = new Set<Definition>();
  link(entry, {
    all: () => [],
    find(name) {
      const found = layered(siblings, registry).find(name);
      // After a miss, the files that may have been meant go along, so that `planOrder` can name them.
      for (const sibling of found.length > 0 ? siblings.find(name) : suspectsOf(name, siblings)) carried.add(sibling);
      return found;
    },
  });
  const others = [...carried].filter(({ source }) => source.file !== file);
  refuseErrors(others.flatMap(({ source, diagnostics }) => (source.text === '' ? diagnostics : [])));
  if (others.length === 0) return { definition, file };
  return { definition, file, files: Object.fromEntries(others.map(({ source }) => [source.file, source.text])) };
}

/** Reads and checks all that an order would run. Throws `invalid`, with every mistake. */
export async function planOrder(
  project: Project,
  order: Order,
  catalogFor?: CatalogSource,
  { anyInput }: PlanOptions = {},
): Promise<Planned> {
  const program = linkOrder(project, order);
  const { plan } = program;

  const entry = program.units.get(plan.entry);
  const input = entry && !anyInput ? resolveInput(entry, order.input ?? {}, order.input_text) : {};
  const catalog = entry && (await catalogFor?.(plan));
  const diagnostics = checkProgram(program, { input: anyInput ? undefined : input, catalog, identity: order.identity });
  refuseErrors(diagnostics);
  return { plan: await withValidators(plan, project), input, warnings: diagnostics };
}

/** Gives the pipeline that `on_settle` names, if it names one. Throws `invalid` if that is not registered. */
export function checkFollower(project: Project, { on_settle: target }: Order): string | undefined {
  if (target === undefined || SETTLE_WORDS.includes(target)) return undefined;
  const names = listPipelines(project).pipelines.map(({ name }) => name);
  if (names.includes(target)) return target;
  const rule = 'It takes deliver, deliver_failure, drop or the name of a registered pipeline.';
  throw new QanatError(
    'invalid',
    `on_settle names "${target}". ${rule}${didYouMean(target, [...SETTLE_WORDS, ...names])}`,
  );
}

/** The definitions that an order would run, not yet checked. */
export function linkOrder(project: Project, order: Order): Program {
  const carried = Object.entries(order.files ?? {}).map(([file, text]) => readCarried(text, file, order));
  const library = layered(libraryOf(carried), registryOf(project));
  return link(entryOf(order, library), library);
}

function entryOf(order: Order, library: Library): Definition {
  const { pipeline, definition, file = INLINE_FILE } = order;
  if (definition !== undefined && pipeline === undefined) return readCarried(definition, file, order);
  if (pipeline !== undefined && definition === undefined) return definitionNamed(pipeline, library);
  throw new QanatError('invalid', "A launch takes either 'pipeline' (a name) or 'definition' (a text).");
}

function readCarried(text: string, file: string, { origin }: Order): Definition {
  if (origin !== 'mcp') return readDefinition(text, file);
  // The line of the opening fence stays, empty, so that positions are those of the text as it was sent.
  const definition = readDefinition(text.replace(FENCED, '$1$2'), file);
  if (definition.pipeline) definition.pipeline.untrusted = true;
  return definition;
}
