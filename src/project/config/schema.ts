import { z } from 'zod';
import { MODEL_SETTINGS } from '../../dsl/model-settings.ts';
import { CODING_PROVIDERS } from './coding-agents.ts';
import { headersSchema } from './headers.ts';
import { type TriggerEntry, triggerSchema, webhooksSchema } from './triggers.ts';

const name = z.string().min(1);
const variable = z.string().regex(/^[A-Za-z_][A-Za-z0-9_]*$/, 'expected the name of an environment variable');
const cap = z.int().min(0);
const rate = z.number().min(0);
const dollars = z.number().positive();

const KEY_VARIABLES = {
  anthropic: 'ANTHROPIC_API_KEY',
  openai: 'OPENAI_API_KEY',
  google: 'GOOGLE_GENERATIVE_AI_API_KEY',
  'openai-compatible': undefined,
};

const price = z
  .strictObject({ input: rate, output: rate, cached_input: rate.optional(), cache_write: rate.optional() })
  .optional()
  .describe('USD per million tokens');

const plainModel = z
  .strictObject({
    provider: z.enum(['anthropic', 'openai', 'google', 'openai-compatible']),
    model: name,
    base_url: z
      .url({ protocol: /^https?$/, error: 'expected a URL that starts with http:// or https://' })
      .regex(/^[^/]*\/\/[^/@]*(\/|$)/, 'expected a URL with no password in it: a key goes in api_key_env')
      .optional(),
    api_key_env: variable.optional().describe("The variable that holds the key; by default the provider's usual one"),
    fallback: z.array(name).default([]),
    price,
    context_window: z.int().min(1).optional().describe('In tokens'),
    ...z.object(MODEL_SETTINGS).partial().shape,
    headers: headersSchema.optional(),
    limits: z
      .strictObject({
        requests_per_minute: z.int().min(1),
        tokens_per_minute: z.int().min(1),
        concurrency: z.int().min(1),
      })
      .partial()
      .optional()
      .describe('Shared by all runs of a workspace'),
    structured_output: z.boolean().optional().describe('Whether to have the provider enforce a schema'),
  })
  .overwrite((model) => ({ ...model, api_key_env: model.api_key_env ?? KEY_VARIABLES[model.provider] }));

const codingAgent = z.strictObject({
  provider: z.enum(CODING_PROVIDERS),
  model: name.optional().describe("By default, the one in the agent's own settings"),
  command: name.optional().describe("Its program: a name on PATH, or a path. By default the agent's usual one"),
  args: z.array(z.string()).default([]).describe('More options for its program'),
  env: z.array(variable).default([]).describe('The variables that it gets, such as a key. Its commands see them too'),
  price,
});

const model = z.discriminatedUnion('provider', [plainModel, codingAgent]);

export type ModelEntry = z.output<typeof plainModel>;
export type CodingEntry = z.output<typeof codingAgent>;

const agent = z.strictObject({
  max_turns: z.int().min(1).default(30).describe('Calls of the model in one agent step'),
});

const identity = z.strictObject({
  instructions: z.string().optional(),
  model: name.optional(),
  tools: z.array(name).optional().describe('Names of tools; * matches any text'),
});

const webUrl = z.url({ protocol: /^https?$/ });

const mcpServer = z
  .strictObject({
    command: name.optional(),
    args: z.array(z.string()).default([]),
    env: z.array(variable).default([]).describe('The variables of the worker that the command gets'),
    url: webUrl.optional(),
    bearer_env: variable.optional().describe('The variable that holds a token for the url'),
    headers: headersSchema.optional(),
    startup_timeout: z
      .number()
      .positive()
      .optional()
      .describe('In seconds; by default 300 for a command and 60 for a url'),
  })
  .refine((server) => !server.command !== !server.url, 'give either command or url')
  .refine(
    (server) => !server.url || server.args.length + server.env.length === 0,
    'args and env can be used only with command',
  )
  .refine(
    (server) => !server.command || !(server.bearer_env || server.headers),
    'bearer_env and headers can be used only with url',
  )
  .refine(
    ({ bearer_env, headers = {} }) => !bearer_env || !Object.keys(headers).some((key) => /^authorization$/i.test(key)),
    'give either bearer_env or an Authorization header',
  );

const toolName = z.string().regex(/^[\w-]+$/, 'expected a name of letters, digits, _ and -');

const web = z.strictObject({
  allow_private: z
    .array(name)
    .default([])
    .describe('Private hosts that web_fetch may reach: host, host:port or a range'),
  search: z
    .discriminatedUnion('backend', [
      z.strictObject({ backend: z.literal('searxng'), url: webUrl }),
      z.strictObject({
        backend: z.literal('brave'),
        url: webUrl.optional(),
        api_key_env: variable.default('BRAVE_API_KEY'),
      }),
    ])
    .optional(),
});

const shell = z.strictObject({
  sandbox: z.enum(['auto', 'required', 'off']).default('auto'),
  env: z.array(variable).default([]),
  writable: z.array(name).default([]),
  network: z.boolean().default(true),
});

const safety = z.strictObject({
  spawn: z
    .strictObject({ max_pipeline_fan_out_depth: cap.default(5), max_pipeline_spawns: cap.default(100) })
    .prefault({}),
  max_cost_usd: dollars.optional(),
  pipelines: z
    .record(
      name,
      z.strictObject({
        max_pipeline_fan_out_depth: cap.optional(),
        max_pipeline_spawns: cap.optional(),
        max_cost_usd: dollars.optional(),
      }),
    )
    .default({}),
});

const fleet = z.strictObject({
  workspace_timeout: z
    .number()
    .positive()
    .default(60)
    .describe('Seconds that a run waits for its workspace while only workers of other workspaces are up'),
});

const s3 = z.strictObject({
  bucket: z.string().regex(/^[\w.-]+$/, 'expected the name of a bucket'),
  prefix: z
    .string()
    .regex(/^\w[\w.-]*(\/\w[\w.-]*)*\/?$/, 'expected a path of letters, digits, dots and dashes')
    .default('qanat'),
  region: name.optional(),
  endpoint: webUrl.optional().describe('For a service other than AWS'),
  access_key_env: variable.default('AWS_ACCESS_KEY_ID'),
  secret_key_env: variable.default('AWS_SECRET_ACCESS_KEY'),
});

const storage = z
  .strictObject({ folder: name.optional(), s3: s3.optional() })
  .refine(({ folder, s3 }) => !(folder && s3), 'expected folder or s3, not both')
  .describe('Where large values are kept. Every worker must reach it');

const cache = z.strictObject({
  max_size_mb: z.number().positive().default(1024).describe('Above it, the entries that were used longest ago go'),
});

const validatorKeys = {
  id: toolName,
  pipeline: name.optional().describe('The one DOT pipeline that it applies to; by default all'),
  node: name.optional().describe('The node after which it runs; by default it runs at the end'),
  required: z.boolean().default(true),
  untrusted: z.boolean().optional().describe('As on a shell step'),
  timeout: z.number().positive().default(300).describe('In seconds'),
};

const validators = z
  .array(
    z.discriminatedUnion('kind', [
      z.strictObject({
        ...validatorKeys,
        kind: z.literal('command'),
        cmd: name,
        args: z.array(z.string()).default([]),
      }),
      z.strictObject({
        ...validatorKeys,
        kind: z.literal('tool_call'),
        tool: name,
        args: z.record(name, z.unknown()).default({}),
      }),
      z.strictObject({ ...validatorKeys, kind: z.literal('file_exists'), path: name, min_bytes: cap.default(0) }),
    ]),
  )
  .refine((list) => new Set(list.map(({ id }) => id)).size === list.length, 'each validator needs a different id');

const ui = z.strictObject({
  public_url: z
    .string()
    .regex(/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/, 'must be an address such as https://qanat.example.com')
    .refine(URL.canParse, 'is not a valid address')
    .overwrite((url) => url.replace(/\/+$/, ''))
    .optional()
    .describe('Where people reach the dashboard. Answer links begin with it'),
});

/** qanat.yaml. */
export const configSchema = z.strictObject({
  models: z.record(name, model).default({}),

  agent: agent.prefault({}),

  identities: z.record(name, identity).default({}),

  mcp_servers: z.record(toolName, mcpServer).default({}),

  tool_aliases: z.record(toolName, toolName).default({}).describe('Other names for tools, as alias: tool'),

  worker_tools: z.array(toolName).default([]).describe('Tools that your own worker defines, for validate to accept'),

  web: web.prefault({}),

  shell: shell.prefault({}),

  validators: validators.default([]).describe('Checks on the nodes and results of DOT pipelines'),

  safety: safety.prefault({}),

  fleet: fleet.prefault({}),

  storage: storage.prefault({}),

  cache: cache.prefault({}),

  triggers: z.array(triggerSchema).default([]).describe('Schedules, webhooks and events that start runs'),

  webhooks: webhooksSchema.prefault({}),

  ui: ui.prefault({}),

  env_file: name.default('.env'),

  history_days: z.int().min(1).max(36_500).default(365),

  idle_timeout: z
    .number()
    .positive()
    .default(600)
    .describe('Seconds without work after which the embedded server stops'),
});

export type Config = Omit<z.infer<typeof configSchema>, 'triggers'> & { triggers: TriggerEntry[] };
