import { type Diagnostic, QanatError } from '../../common/errors.ts';
import type { JsonMap } from '../../common/json.ts';
import { didYouMean } from '../../common/text.ts';
import type { Catalog } from '../../dsl/checks/catalog.ts';
import { checkProgram } from '../../dsl/checks/index.ts';
import { resolveInput } from '../../dsl/inputs.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import { type Library, layered, libraryOf, similarTo } from '../../dsl/load/library.ts';
import { link, type Program } from '../../dsl/load/link.ts';
import { INLINE_FILE, readDefinition } from '../../dsl/load/parse.ts';
import type { Definition, Source } from '../../dsl/load/source.ts';
import type { Plan } from '../../dsl/plan.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { ON_SETTLE_KEYWORDS } from '../../protocol/triggers.ts';
import { withModelNames } from '../config/model-ids.ts';
import { withValidators } from '../config/validators.ts';
import type { Project } from '../project.ts';
import { readDefinitionText } from './folder.ts';
import { includeFor } from './includes.ts';
import { withParsedFiles } from './input-files.ts';
import { definitionNamed, listPipelines, locateFile, registryOf } from './registry.ts';

/** A model often wraps what it writes in a Markdown code block. */
const FENCED = /^(\s*)```.*(\r?\n[\s\S]*\n)[ \t]*```\s*$/;

export interface Planned {
  plan: Plan;
  /** Typed, and with its defaults. */
  input: JsonMap;
  warnings: Diagnostic[];
}

export interface PlanOptions {
  /** Check it for any input, as `validate` does, and not for the request's input. */
  anyInput?: boolean;
}

/** Gives the catalog for a plan. The plan may have mistakes, so use it only to look for names. */
export type CatalogSource = (plan: Plan) => Promise<Catalog>;

/** The request that runs a file. It has the files beside it that it calls or includes, which the worker may not see. */
export async function requestForFile(project: Project, given: string): Promise<RunRequest> {
  const { path, file, folder } = locateFile(project, given);
  const definition = readDefinitionText(path, file);
  const entry = readDefinition(definition, file, includeFor(project.root, file));
  const [siblings, registry] = [folder.library(), registryOf(project)];
  const included = new Set<Definition>();
  link(entry, {
    all: () => [],
    find(name) {
      const found = layered(siblings, registry).find(name);
      // If the name is not found, include the files that may have been meant, so that `planRequest` can suggest them.
      for (const sibling of found.length > 0 ? siblings.find(name) : similarTo(name, siblings)) included.add(sibling);
      return found;
    },
  });
  const others = [...included].filter(({ source }) => source.file !== file);
  refuseErrors(others.flatMap(({ source, diagnostics }) => (source.text === '' ? diagnostics : [])));
  const files = textsOf(others.map(({ source }) => source));
  const includes = textsOf([entry, ...others].flatMap((each) => each.includes ?? []));
  return { definition, file, ...(files && { files }), ...(includes && { includes }) };
}

function textsOf(sources: Source[]): Record<string, string> | undefined {
  return sources.length > 0 ? Object.fromEntries(sources.map(({ file, text }) => [file, text])) : undefined;
}

/** Reads and checks all that a request would run. Throws `invalid`, with every mistake. */
export async function planRequest(
  project: Project,
  request: RunRequest,
  catalogFor?: CatalogSource,
  { anyInput }: PlanOptions = {},
): Promise<Planned> {
  const program = linkRequest(project, request);
  const { plan } = program;

  const entry = program.units.get(plan.entry);
  const given = entry && !anyInput && (await withParsedFiles(request, entry.pipeline));
  const input = given ? resolveInput(entry, given.input ?? {}, given.input_text) : {};
  const catalog = entry && catalogFor && { ...(await catalogFor(plan)), standIn: request.model };
  const diagnostics = checkProgram(program, {
    input: anyInput ? undefined : input,
    catalog,
    identity: request.identity,
  });
  refuseErrors(diagnostics);
  return {
    plan: await withValidators(catalog ? withModelNames(plan, catalog) : plan, project),
    input,
    warnings: diagnostics,
  };
}

/** Gives the pipeline that `on_settle` names, if it names one. Throws `invalid` if that is not registered. */
export function checkFollower(project: Project, { on_settle: target }: RunRequest): string | undefined {
  if (target === undefined || ON_SETTLE_KEYWORDS.includes(target)) return undefined;
  const names = listPipelines(project).pipelines.map(({ name }) => name);
  if (names.includes(target)) return target;
  const rule = 'It must be deliver, deliver_failure, drop or the name of a registered pipeline.';
  throw new QanatError(
    'invalid',
    `on_settle names "${target}". ${rule}${didYouMean(target, [...ON_SETTLE_KEYWORDS, ...names])}`,
  );
}

/** The definitions that a request would run, not yet checked. */
export function linkRequest(project: Project, request: RunRequest): Program {
  const included = Object.entries(request.files ?? {}).map(([file, text]) => readSent(text, file, request, project));
  const library = layered(libraryOf(included), registryOf(project));
  return link(entryOf(request, library, project), library);
}

function entryOf(request: RunRequest, library: Library, project: Project): Definition {
  const { pipeline, definition, file = INLINE_FILE } = request;
  if (definition !== undefined && pipeline === undefined) return readSent(definition, file, request, project);
  if (pipeline !== undefined && definition === undefined) return definitionNamed(pipeline, library);
  throw new QanatError('invalid', "A launch takes either 'pipeline' (a name) or 'definition' (a text).");
}

function readSent(
  text: string,
  file: string,
  { origin, allow_writes, includes }: RunRequest,
  { root }: Project,
): Definition {
  if (origin !== 'mcp') return readDefinition(text, file, includeFor(root, file, includes));
  // The line of the opening fence stays, empty, so that positions are those of the text as it was sent.
  const definition = readDefinition(text.replace(FENCED, '$1$2'), file, () => {
    throw new QanatError('denied', 'A definition sent over MCP may not use !file or @file.');
  });
  if (definition.pipeline)
    Object.assign(definition.pipeline, { untrusted: true, runDirOnly: allow_writes ? undefined : true });
  return definition;
}
