import type { Json } from '../../common/json.ts';
import type { AgentStep } from '../../dsl/plan.ts';
import { renderTemplate } from '../../dsl/template.ts';
import { converse, type Task } from '../agent/converse.ts';
import { runEffectStep } from '../attempts.ts';
import { resolveCwd, type Scope } from '../scope.ts';

export function runAgent(step: AgentStep, scope: Scope): Promise<Json> {
  const { identity, tools, model, schema, maxTurns, timeoutMs } = step;
  const prompt = renderTemplate(step.prompt, scope);
  const cwd = resolveCwd(step.cwd, scope);
  const task: Task = { prompt, grant: { identity, tools }, model, schema, maxTurns, timeoutMs, cwd };
  return runEffectStep(step, scope, async (attempt) => (await converse(task, attempt)).value);
}
