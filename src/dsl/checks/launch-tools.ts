/** The tools with which an MCP client starts a run, beside one for each registered pipeline. */
export const LAUNCH_TOOLS = {
  run: 'run_pipeline',
  runAsync: 'run_pipeline_async',
  inline: 'run_pipeline_inline',
  inlineAsync: 'run_pipeline_inline_async',
} as const;

export const RETRY_TOOL = 'pipeline_retry';

/** The start of the name of a registered pipeline's tool. */
export const PIPELINE_PREFIX = 'pipeline__';

const LAUNCHES = new RegExp(`(^|__)(${LAUNCH_TOOLS.run}|${PIPELINE_PREFIX}|${RETRY_TOOL}$)|^(multi_agent__)?delegate`);

/** True for a tool that starts a pipeline or hands work to another agent, also as a tool of some MCP server. */
export function isLaunchTool(name: string): boolean {
  return LAUNCHES.test(name);
}
