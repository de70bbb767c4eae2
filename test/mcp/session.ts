import { afterAll, expect } from '@jest/globals';
import { Client, type ClientOptions } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CLI, type TestProject } from '../support/project.ts';

const clients: Client[] = [];
afterAll(() => Promise.all(clients.map((client) => client.close())));

/** How a client starts `qanat mcp` in a project. */
export const serverOf = (p: TestProject, args: string[] = []) => ({
  command: process.execPath,
  args: [CLI, 'mcp', ...args],
  cwd: p.root,
  env: p.env as Record<string, string>,
});

/** A `qanat mcp` process with the official client on it. */
export async function session(p: TestProject, as?: string, options?: ClientOptions, args: string[] = []) {
  const client = new Client({ name: 'test', version: '1' }, options);
  const transport = new StdioClientTransport(serverOf(p, as ? ['--as', as, ...args] : args));
  clients.push(client);
  await client.connect(transport);
  return {
    client,
    transport,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
    /** Gives the contract's object, having checked that the result holds it in both forms. */
    async call(name: string, args: object = {}, request?: Parameters<Client['callTool']>[1]): Promise<any> {
      const result: any = await client.callTool({ name, arguments: { ...args } }, request);
      expect(JSON.stringify(result.structuredContent)).toBe(result.content[0].text);
      expect(result.isError).toBe(result.structuredContent.status === 'error');
      return result.structuredContent;
    },
  };
}

export type Session = Awaited<ReturnType<typeof session>>;

export const refused = (kind: string, message: RegExp) => ({
  status: 'error',
  data: { error: { kind, message: expect.stringMatching(message) } },
});

export const ok = (output: unknown) => ({ status: 'ok', data: { output } });

export const GREET = `pipeline: greet
description: Greets someone.
inputs:
  who: {type: string, description: A name}
  times: {type: number, default: 1}
steps:
  - transform: {value: "'Hello, ' + ctx.who", output: greeting}
`;
