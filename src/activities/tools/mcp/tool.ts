import {
  type CallToolResult,
  type Tool as McpTool,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/client/validators/ajv';
import { LONGEST_TIMER_MS } from '../../../common/duration.ts';
import { messageOf, QanatError } from '../../../common/errors.ts';
import type { JsonMap } from '../../../common/json.ts';
import { codeOf } from '../../../system/files.ts';
import type { Tool, ToolCall } from '../define.ts';
import type { Connection } from './connection.ts';
import { resultOf } from './result.ts';
import { CUT_OFF } from './transports.ts';

const DEFAULT_TIMEOUT_MS = 10 * 60_000;

const validators = new WeakMap<McpTool, (args: JsonMap) => string | undefined>();

/** What is wrong with the arguments. A schema that cannot be compiled is left to its server to enforce. */
function problemsWith(args: JsonMap, tool: McpTool): string | undefined {
  if (!validators.has(tool))
    try {
      const validate = new AjvJsonSchemaValidator().getValidator(tool.inputSchema as JsonMap);
      validators.set(tool, (value) => validate(value).errorMessage);
    } catch {
      validators.set(tool, () => undefined);
    }
  return validators.get(tool)?.(args);
}

/** The request reached no tool: nothing listens, or a restarted server does not know the session. */
function wasTurnedAway(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status === 400 || error.status === 404;
  return codeOf((error as Error).cause) === 'ECONNREFUSED' || codeOf(error) === SdkErrorCode.NotConnected;
}

function failure(name: string, error: unknown, connection: Connection): QanatError {
  if (codeOf(error) === SdkErrorCode.RequestTimeout)
    return new QanatError('timeout', `${name} did not answer in time. Give the step a longer timeout.`);
  const answered =
    error instanceof ProtocolError
      ? error.code !== CUT_OFF
      : error instanceof SdkHttpError
        ? error.status < 500
        : wasTurnedAway(error) || (error instanceof SdkError && error.code === SdkErrorCode.InvalidResult);
  if (answered) return new QanatError('tool', `${name} failed: ${messageOf(error)}`);
  connection.retire();
  const message = `The MCP server ${connection.name} was lost during a call of ${name}, which may or may not have taken effect.`;
  return new QanatError('in_doubt', message + connection.lastWords);
}

/** One of a server's tools. `connect` gives the current connection, and starts the server if needed. */
export function servedTool(server: string, tool: McpTool, connect: () => Connection): Tool {
  const name = `${server}__${tool.name.replace(/[^\w-]/g, '_')}`;
  const { readOnlyHint = false, idempotentHint = false } = tool.annotations ?? {};

  const send = async (args: JsonMap, call: ToolCall, mayReconnect: boolean): Promise<CallToolResult> => {
    const connection = connect();
    const params = { name: tool.name, arguments: args, _meta: { 'qanat/idempotency-key': call.idempotencyKey } };
    const options = { signal: call.signal, timeout: call.timeoutMs ? LONGEST_TIMER_MS : DEFAULT_TIMEOUT_MS };
    try {
      return await connection.callTool(params, options);
    } catch (error) {
      if (error instanceof QanatError || call.signal.aborted) throw error;
      if (!mayReconnect || !wasTurnedAway(error)) throw failure(name, error, connection);
      connection.retire();
      return send(args, call, false);
    }
  };

  return {
    name,
    aliases: [],
    description: tool.description ?? tool.title ?? '',
    readOnly: readOnlyHint,
    version: () => connect().version(),
    inputSchema: () => tool.inputSchema as JsonMap,
    prepare(args, call) {
      const problems = problemsWith(args, tool);
      if (problems) throw new QanatError('tool', `Wrong arguments for ${name}: ${problems}`);
      return {
        repeat: readOnlyHint || idempotentHint ? 'safe' : 'never',
        run: async () => ({ result: resultOf(name, await send(args, call, true), call.byModel) }),
      };
    },
  };
}
