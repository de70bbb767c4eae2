/** Turns a test file into run requests. */
import { relative } from 'node:path';
import { parseDuration } from '../common/duration.ts';
import { QanatError } from '../common/errors.ts';
import { LIMITS } from '../common/limits.ts';
import { walkPlan } from '../dsl/analysis/plan-facts.ts';
import { namesAnyStep } from '../dsl/analysis/step-names.ts';
import { Findings, refuseErrors } from '../dsl/load/findings.ts';
import { Source } from '../dsl/load/source.ts';
import { readDataNode } from '../dsl/yaml/documents.ts';
import { descend, type YamlNode } from '../dsl/yaml/node.ts';
import { checkShape } from '../dsl/yaml/shape.ts';
import { expressionAt } from '../project/config/triggers.ts';
import { readDefinitionText } from '../project/pipelines/folder.ts';
import { type Expectation, type TestFile, testFileSchema, type WrittenStub } from '../project/pipelines/test-file.ts';
import type { Project } from '../project/project.ts';
import type { Observed, RunRequest, StepPattern, Stub } from '../protocol/request.ts';
import type { ExpectedStep } from './steps.ts';
import { loadSubject, type Subject } from './subject.ts';

const DEFAULT_TIMEOUT = '2m';

export interface TestCase {
  file: string;
  line: number;
  name: string;
  request: RunRequest;
  expect: Expectation;
  steps: ExpectedStep[];
  timeoutMs: number;
}

/** Throws `invalid`, with every mistake in the file or in its pipeline. */
export async function readTests(project: Project, path: string): Promise<TestCase[]> {
  const file = relative(project.root, path);
  const findings = new Findings(new Source(readDefinitionText(path, file), file));
  const node = readDataNode(findings, LIMITS.definitionBytes);
  if (node?.tagged) findings.error(node.tagged.start, `${node.tagged.tag} has a meaning only in a pipeline.`);
  if (!node && findings.list.length === 0) findings.error(0, "The file is empty. It needs a list under 'tests'.");
  const written = node && checkShape(testFileSchema, node, findings, 'a test file');
  refuseErrors(findings.list);

  const [suite, root] = [written as TestFile, node as YamlNode];
  const subject = await loadSubject(project, path, suite.pipeline).catch((error) => {
    if (!(error instanceof QanatError) || error.kind !== 'invalid' || error.details.diagnostics) throw error;
    findings.error(descend(root, ['pipeline']).node.start, error.message);
  });
  const tests = subject ? casesOf(suite, root, subject, findings) : [];
  refuseErrors(findings.list);
  return tests;
}

function casesOf(suite: TestFile, root: YamlNode, subject: Subject, findings: Findings): TestCase[] {
  const effectsOf = ({ stubs, real }: Pick<TestFile, 'stubs' | 'real'>, node: YamlNode) => ({
    stubs: stubs.flatMap((stub, index) => stubsOf(stub, descend(node, ['stubs', index]).node, subject, findings)),
    real: real.flatMap((each, index) => patternsOf(each, descend(node, ['real', index]).node, subject, findings)),
  });
  const shared = effectsOf(suite, root);
  return suite.tests.map((test, index) => {
    const { node } = descend(root, ['tests', index]);
    for (const claim of node.entries?.get('expect')?.node.entries?.get('that')?.node.items ?? [])
      expressionAt(claim, findings);
    const own = effectsOf(test, node);
    const { steps, observe } = expectedSteps(test.expect, descend(node, ['expect']).node, subject, findings);
    const isOverridden = (stub: Stub) => own.real.some((pattern) => keyOf(pattern) === keyOf(stub));
    const request: RunRequest = {
      ...subject.request,
      input: { ...suite.input, ...test.input },
      identity: test.as ?? suite.as,
      trigger: test.trigger ?? suite.trigger,
      stubs: [...own.stubs, ...shared.stubs.filter((stub) => !isOverridden(stub))],
      real: [...own.real, ...shared.real],
      ...(observe.length > 0 && { observe }),
    };
    const timeoutMs = parseDuration(test.timeout ?? suite.timeout ?? DEFAULT_TIMEOUT) as number;
    const { line } = findings.source.position(node.start);
    return { file: findings.source.file, line, name: test.name, request, expect: test.expect, steps, timeoutMs };
  });
}

function expectedSteps(expect: Expectation, root: YamlNode, subject: Subject, findings: Findings) {
  const observe: Observed[] = [];
  const steps = (['ran', 'not_ran'] as const).flatMap((key) =>
    (expect[key] ?? []).map((given, index): ExpectedStep => {
      const written: Exclude<NonNullable<Expectation['ran']>[number], string> =
        typeof given === 'string' ? { step: given } : given;
      const { step, tool, input, times } = written;
      const keys = Object.keys(input ?? {});
      const patterns = patternsOf(written, descend(root, [key, index]).node, subject, findings).map(
        (pattern) => observe.push({ ...pattern, keys }) - 1,
      );
      return { name: step ?? tool ?? '', patterns, input, times: key === 'ran' ? times : 0 };
    }),
  );
  return { steps, observe };
}

const keyOf = (pattern: StepPattern) => ('step' in pattern ? `step ${pattern.step}` : `tool ${pattern.tool}`);

function stubsOf(written: WrittenStub, node: YamlNode, subject: Subject, findings: Findings): Stub[] {
  const { step: _step, tool: _tool, results, ...given } = written;
  if (given.if !== undefined) expressionAt(descend(node, ['if']).node, findings);
  const answer = results ? { ...given, calls: results.map((result) => ({ result })) } : given;
  return patternsOf(written, node, subject, findings).map((pattern) => ({ ...pattern, ...answer }) as Stub);
}

/** A pattern that names nothing would let a test pass for the wrong reason. */
function patternsOf(
  { step, tool = '' }: Pick<WrittenStub, 'step' | 'tool'>,
  node: YamlNode,
  { plan, tools, spellingsOf }: Subject,
  findings: Findings,
): StepPattern[] {
  const { start } = descend(node, [step === undefined ? 'tool' : 'step']).node;
  if (step === undefined) {
    const spellings = spellingsOf(tool);
    if (spellings.length === 0) findings.error(start, `No step of ${plan.entry} uses '${tool}'.`, [tool, tools]);
    return spellings.map((each) => ({ tool: each }));
  }
  if (!namesAnyStep(step, plan)) {
    const names = walkPlan(plan).flatMap(({ step: each }) => [
      ...(each.output ? [each.output] : []),
      ...('nodes' in each ? each.nodes.map(({ name }) => name) : []),
    ]);
    const rule = "Give a step's output, a node's name, or a path such as steps[1].do[*].";
    findings.error(start, `${plan.entry} has no step '${step}'. ${rule}`, [step, names]);
  }
  return [{ step }];
}
