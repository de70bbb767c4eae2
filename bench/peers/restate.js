import { serve, sh } from './app.js';

// The SDK needs it, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};
const restate = await import('@restatedev/restate-sdk');
const [port, ingress, admin] = process.argv.slice(2);

/** Only Restate's own combinators replay. Racing a window of them costs more than whole batches do. */
async function run(ctx, { commands, width }) {
  const outputs = [];
  while (outputs.length < commands.length) {
    const batch = commands.slice(outputs.length, outputs.length + width).map((command) => ctx.run(() => sh(command)));
    outputs.push(...(width === 1 ? [await batch[0]] : await restate.RestatePromise.all(batch)));
  }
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
