import { serve, sh } from './app.js';

// The SDK needs it, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};
const restate = await import('@restatedev/restate-sdk');
const [port, ingress, admin] = process.argv.slice(2);

/** Only Restate's own combinators replay, so the sliding window is a race. */
async function run(ctx, { commands, width }) {
  const [outputs, running] = [[], new Map()];
  const finishOne = async () => {
    const [at, output] = await restate.RestatePromise.race([...running.values()]);
    outputs[at] = output;
    running.delete(at);
  };
  for (const [at, command] of commands.entries()) {
    const step = ctx.run(() => sh(command));
    if (width === 1) outputs[at] = await step;
    else
      running.set(
        at,
        step.map((output) => [at, output]),
      );
    if (running.size === width) await finishOne();
  }
  while (running.size > 0) await finishOne();
  return outputs;
}

async function post(url, body, headers) {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

await restate.serve({ services: [restate.service({ name: 'commands', handlers: { run } })], port: Number(port) });
await post(`${admin}/deployments`, { uri: `http://127.0.0.1:${port}` });
serve(({ id, commands, width }) => post(`${ingress}/commands/run`, { commands, width }, { 'idempotency-key': id }));
