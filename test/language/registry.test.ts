import { symlinkSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { planRequest, requestForFile } from '../../src/project/pipelines/plan-request.ts';
import { listPipelines } from '../../src/project/pipelines/registry.ts';
import { validatePipelines } from '../../src/project/pipelines/validate.ts';
import { folderWith, pipeline, refusal } from './folder.ts';

const giving = (name: string, value: number) => pipeline(name, `transform: {value: ${value}}`);
const calling = (name: string, ...callees: string[]) =>
  pipeline(name, ...callees.map((callee) => `call: {pipeline: ${callee}}`));

describe('the registry', () => {
  const { project, path } = folderWith({
    'pipelines/deep/er/My File.YML': giving('alpha', 1),
    'pipelines/beta.yaml': calling('beta', 'broken'),
    'pipelines/beta.test.yaml': 'pipeline: beta\nexpect: 1',
    'pipelines/.#beta.yaml': giving('beta', 2),
    'pipelines/bent.yaml': 'pipeline: broken\nsteps: [',
    'pipelines/wide.yaml': Buffer.from(`# é\n${giving('wide', 1)}`, 'latin1'),
    'pipelines/twin-a.yaml': giving('twin', 1),
    'pipelines/twin-b.yaml': giving('twin', 2),
  });
  symlinkSync('..', path('pipelines/deep/up'));
  const refused = async (name: string) => (await refusal(planRequest(project, { pipeline: name }))).message;

  test('lists pipelines by declared name, and broken files apart', () => {
    const { pipelines, broken } = listPipelines(project);
    expect(pipelines.map(({ name }) => name)).toEqual(['alpha', 'beta']);
    expect(broken.map(({ file }) => file.slice(10))).toEqual(['bent.yaml', 'twin-a.yaml', 'twin-b.yaml', 'wide.yaml']);
  });

  test('lets a broken file block only the runs that need it', async () => {
    expect((await planRequest(project, { pipeline: 'alpha' })).plan.entry).toBe('alpha');
    expect(await refused('beta')).toMatch(/^pipelines\/bent.yaml:2:9: This is not valid YAML/);
  });

  test('says why a name leads nowhere', async () => {
    expect(await refused('alpah')).toContain("Did you mean 'alpha'?");
    expect(await refused('bent')).toContain("pipelines/bent.yaml declares 'broken'");
    expect(await refused('wide')).toContain('Save it as UTF-8');
    expect(await refused('twin')).toContain('pipelines/twin-a.yaml and by pipelines/twin-b.yaml');
  });

  test('is validated whole, each mistake once', async () => {
    const { files, diagnostics } = await validatePipelines(project, []);
    expect(files).toHaveLength(6);
    expect(diagnostics.map(({ file }) => file.slice(10))).toEqual([
      'bent.yaml',
      'twin-a.yaml',
      'twin-b.yaml',
      'wide.yaml',
    ]);
  });

  test('sees an edit at the next launch, however soon it follows', async () => {
    const { project, write } = folderWith({});
    for (const value of [1, 2, 3]) {
      write({ 'pipelines/a.yaml': giving('a', value) });
      const { plan } = await planRequest(project, { pipeline: 'a' });
      expect(plan.pipelines.a!.steps).toMatchObject([{ value: String(value) }]);
    }
  });
});

describe('a file run by path', () => {
  const { project, path } = folderWith({
    'pipelines/shared.yaml': calling('shared', 'leaf'),
    'pipelines/leaf.yaml': giving('leaf', 1),
    'work/main.yaml': calling('main', 'shared'),
    'work/own-leaf.yaml': giving('leaf', 2),
    'work/unused.yaml': giving('unused', 3),
    'work/compose.yaml': 'services: {leaf: !reset {}}\n\t[',
    'work/slips.yaml': pipeline('slips', 'call: {pipeline: unusde}', 'transform: {value: absent}'),
  });

  test('carries just the files beside it that it needs, which win over the registry', async () => {
    const order = await requestForFile(project, path('work/main.yaml'));
    expect(Object.keys(order.files!)).toEqual(['work/own-leaf.yaml']);
    const { plan } = await planRequest(project, order);
    expect(Object.values(plan.pipelines).map(({ file }) => file)).toEqual([
      'work/main.yaml',
      'pipelines/shared.yaml',
      'work/own-leaf.yaml',
    ]);
  });

  test('gets the nearest name among them, together with its other mistakes', async () => {
    const { message } = await refusal(planRequest(project, await requestForFile(project, path('work/slips.yaml'))));
    expect(message).toMatch(/^work\/slips.yaml:3:22: .*Did you mean 'unused'\?\nwork\/slips.yaml:4:24: /);
  });

  test('is refused by name if it is not there', async () => {
    expect(await refusal(requestForFile(project, path('work/absent.yaml')))).toMatchObject({
      kind: 'invalid',
      message: 'Cannot read work/absent.yaml: there is no such file.',
    });
  });
});

describe('calls', () => {
  const chain = (length: number) => {
    const callers = Array.from({ length }, (_, n) => [`${n}.yaml`, calling(`p${n}`, `p${n + 1}`, `p${n + 1}`)]);
    return { pipeline: 'p0', files: { ...Object.fromEntries(callers), 'end.yaml': giving(`p${length}`, 1) } };
  };
  const { project } = folderWith({});

  test('that share callees are each checked once', async () => {
    expect(Object.keys((await planRequest(project, chain(100))).plan.pipelines)).toHaveLength(101);
  });

  test('count towards the nesting limit', async () => {
    expect((await refusal(planRequest(project, chain(101)))).message).toContain('nesting limit of 100');
  });
});
