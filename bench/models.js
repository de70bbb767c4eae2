// Model calls against stand-ins with a quota, a delay, and Anthropic's rules for cached input.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { fanOut, here, pipeline, range } from './lab.js';
import { bound, time } from './measure.js';

const ASK = '{agent: {prompt: "{item}", tools: []}}';
const config = (model) => ({
  'qanat.yaml': `models: {default: {${model}}}\nsafety: {spawn: {max_pipeline_spawns: 10000}}\n`,
});

/** `answer` gives the status and the body for a request's body. */
async function serve(lab, answer) {
  const server = createServer(async (request, response) => {
    const [status, body] = answer(await json(request));
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  lab.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

/** The server allows 600 requests in any minute, and sends no Retry-After. Both runs mostly wait. */
export async function rateLimits(lab) {
  const measure = async (limits) => {
    const accepted = [];
    let refused = 0;
    const url = await serve(lab, ({ messages }) => {
      if (Date.now() - (accepted.at(-600) ?? 0) < 60_000) {
        refused++;
        return [429, { error: { message: 'Slow down' } }];
      }
      accepted.push(Date.now());
      return [200, { choices: [{ message: { content: messages[0].content }, finish_reason: 'stop' }] }];
    });
    const project = await lab.project(
      undefined,
      config(`provider: openai-compatible, base_url: "${url}", model: m, ${limits}`),
    );
    const ms = await time(() => project.output(fanOut(ASK, 50), { items: range(1000) }), range(1000).map(String));
    return { seconds: ms / 1000, refusedPercent: (100 * refused) / (refused + 1000) };
  };
  const [blind, told] = await Promise.all([measure(''), measure('limits: {requests_per_minute: 600}')]);
  bound('1,000 calls at 600 a minute, without limits', blind.seconds, 111, 's');
  bound('the same with limits', told.seconds, 111, 's');
  bound('requests that were refused, with limits', told.refusedPercent, 1, '%');
}

export async function manyCalls(lab) {
  const model = lab.spawn([here('../scripts/fake-model.js'), '--delay', 1000], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [url] = await once(createInterface(model.stdout), 'line');
  const project = await lab.project(undefined, config(`provider: openai-compatible, base_url: "${url}", model: m`));
  await project.output(fanOut(ASK, 200), { items: range(200) });
  const ms = await time(() => project.output(fanOut(ASK, 200), { items: range(2000) }), range(2000).map(String));
  bound('2,000 streamed calls of 1 s, 200 at a time', ms / 1000, 15, 's');
}

/** A prefix is cached where a block asks for it, if it has 1,024 tokens. It is found from up to 20 blocks later. */
function usageOf({ tools = [], system = [], messages }, cache) {
  const hash = createHash('sha256');
  let tokens = 0;
  const blocks = [...tools, ...system, ...messages.flatMap(({ content }) => content)].map(
    ({ cache_control, ...block }) => {
      tokens += Math.ceil(JSON.stringify(block).length / 4);
      return {
        isMarked: cache_control !== undefined,
        tokens,
        prefix: hash.update(JSON.stringify(block)).copy().digest('hex'),
      };
    },
  );
  const marked = blocks.filter((block) => block.isMarked && block.tokens >= 1024);
  const near = marked.flatMap((block) => blocks.slice(0, blocks.indexOf(block) + 1).slice(-20));
  const read = Math.max(0, ...near.filter(({ prefix }) => cache.has(prefix)).map((block) => block.tokens));
  const written = (marked.at(-1)?.tokens ?? 0) - read;
  for (const { prefix } of marked) cache.add(prefix);
  return { input_tokens: tokens - read - written, cache_read_input_tokens: read, cache_creation_input_tokens: written };
}

export async function promptCache(lab) {
  const cache = new Set();
  const url = await serve(lab, (body) => {
    const turn = (body.messages.length + 1) / 2;
    const read = { type: 'tool_use', id: `call_${turn}`, name: 'file__read', input: { path: 'page' } };
    const [block, stop_reason] = turn < 30 ? [read, 'tool_use'] : [{ type: 'text', text: 'Done' }, 'end_turn'];
    return [
      200,
      { type: 'message', content: [block], stop_reason, usage: { ...usageOf(body, cache), output_tokens: 0 } },
    ];
  });
  const project = await lab.project(undefined, {
    ...config(`provider: anthropic, base_url: "${url}", model: claude-sonnet-4-5, api_key_env: BENCH_KEY`),
    '.env': 'BENCH_KEY=none\n',
    page: 'word '.repeat(2400),
  });
  const { usage } = await project.result(pipeline([`agent: {prompt: "${'word '.repeat(3500)}"}`]));
  const uncachedUsd = (usage.input_tokens * 3) / 1e6;
  bound(
    'the input of 30 turns with Claude, against its price without caching',
    (100 * usage.cost_usd) / uncachedUsd,
    25,
    '%',
  );
}
