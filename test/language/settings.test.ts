import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { jsonSchemas } from '../../src/project/config/json-schemas.ts';
import { findProject } from '../../src/project/project.ts';
import { folderWith, refusal } from './folder.ts';

const refused = (text: string | Uint8Array) => refusal(folderWith({ 'qanat.yaml': text }).project.settings());

test('the root is the nearest folder upward with a qanat.yaml', () => {
  const { project, path } = folderWith({ 'a/b/note': '', 'c/qanat.yaml': '' });
  expect(findProject(path('a/b')).root).toBe(project.root);
  expect(findProject(path('c')).stateDir).toBe(`${project.root}/c/.qanat`);
});

test('settings follow each change of qanat.yaml, the env file and the variables, which win', async () => {
  const env: Record<string, string> = { B: 'process' };
  const { project, write } = folderWith(
    { 'qanat.yaml': 'models:\n# none yet', '.env': '\uFEFFA=1\r\nB=file\r\n' },
    env,
  );
  const first = await project.settings();
  expect(first.env).toEqual({ A: '1', B: 'process' });
  expect((await project.settings()).config).toBe(first.config);

  write({ 'qanat.yaml': 'env_file: keys', keys: 'export A="two words" # why' });
  env.C = 'later';
  expect((await project.settings()).env).toEqual({ A: 'two words', B: 'process', C: 'later' });
});

test('every mistake in qanat.yaml is a set-up fault with its position', async () => {
  const { kind, message } = await refused(`models:
  default: {provider: antropic}
  other: {provider: openai}
shell: {netwrok: false, env: GH_TOKEN}
safety: {spawn: {max_pipeline_spawns: -1}}
`);
  expect(kind).toBe('setup');
  expect(message.split('\n')).toEqual([
    expect.stringMatching(/^qanat.yaml:2:23: .*Did you mean 'anthropic'\?$/),
    "qanat.yaml:3:3: 'models.other.model' is missing.",
    "qanat.yaml:4:9: Unknown key 'netwrok' in 'shell'. Did you mean 'network'?",
    'qanat.yaml:4:30: \'shell.env\' must be a list, not "GH_TOKEN".',
    "qanat.yaml:5:39: 'safety.spawn.max_pipeline_spawns' must be at least 0, not -1.",
  ]);
});

test('a fallback and an identity must name a model that exists', async () => {
  const { message } = await refused(`models: {strong: {provider: openai, model: m, fallback: [constructor]}}
identities: {reviewer: {model: strnog}}`);
  expect(message).toMatch(/^qanat.yaml:1:58: .*'constructor'.*\nqanat.yaml:2:32: .*Did you mean 'strong'\?$/);
});

test.each([
  'models: {a: {provider: openai, model: m, api_key: sk-live-abc123}}',
  'models: {a: {provider: openai, model: m, api_key_env: "sk-live-abc123"}}',
  'shell: {env: GH_TOKEN=sk-live-abc123}',
])('a key pasted into %s is not repeated in the error', async (text) => {
  expect(JSON.stringify((await refused(text)).fault)).not.toContain('abc123');
});

test.each(['utf16le', 'latin1'] as const)('a qanat.yaml saved as %s is refused with the cause', async (encoding) => {
  expect((await refused(Buffer.from('# é\nhistory_days: 1', encoding))).message).toContain('Save it as UTF-8');
});

test.each(Object.entries(jsonSchemas()))('schemas/%s is what `npm run schemas` would write', (name, schema) => {
  expect(JSON.parse(readFileSync(new URL(`../../schemas/${name}`, import.meta.url), 'utf8'))).toEqual(schema);
});
