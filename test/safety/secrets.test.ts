import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { mask, secretValues } from '../../src/activities/secrets.ts';
import { configSchema } from '../../src/project/config/schema.ts';

test('every key that the worker knows of is a secret, and other variables are not', () => {
  const config = configSchema.parse({
    models: { default: { provider: 'openai', model: 'm', api_key_env: 'MODEL' } },
    mcp_servers: { a: { command: 'a', env: ['GITHUB_PAT', 'REGION'] }, b: { url: 'http://b', bearer_env: 'BEARER' } },
    shell: { env: ['GH_TOKEN', 'PGPASSWORD', 'GIT_AUTHOR_NAME', 'SSH_AUTH_SOCK', 'DATABASE_URL'] },
    web: { search: { backend: 'brave' } },
  });
  const secret = [
    'NAMED',
    'MODEL',
    'ANTHROPIC_API_KEY',
    'GITHUB_PAT',
    'BEARER',
    'GH_TOKEN',
    'PGPASSWORD',
    'BRAVE_API_KEY',
  ];
  const plain = ['REGION', 'GIT_AUTHOR_NAME', 'SSH_AUTH_SOCK'];
  const env = Object.fromEntries([...secret, ...plain].map((name) => [name, `value-${name}`]));
  Object.assign(env, { DATABASE_URL: 'postgres://app:db-password@db/app', OPENAI_API_KEY: 'ollama' });
  expect(secretValues({ config, env }, ['NAMED', 'UNSET']).sort()).toEqual(
    ['db-password', ...secret.map((name) => `value-${name}`)].sort(),
  );
});

test('a secret is masked in values and keys, as it is or escaped', () => {
  const secrets = fc.string({ unit: fc.constantFrom('a', 'é', '"', '\\', '\n', '/', '$', '😀'), minLength: 4 });
  fc.assert(
    fc.property(secrets, (secret) => {
      const value = {
        [secret]: [`<${secret}>`, JSON.stringify([`<${secret}>`]), `<${encodeURIComponent(secret)}>`, 1],
      };
      expect(mask(value, [secret])).toEqual({ '***': ['<***>', '["<***>"]', '<***>', 1] });
    }),
    { seed: 1 },
  );
});

test('a secret that contains another leaves no remainder', () => {
  expect(mask('abcd-efgh', ['abcd', 'abcd-efgh'])).toBe('***');
});
