import { z } from 'zod';
import { checkGraph } from '../graph/check.ts';
import { type GraphNode, REDUCERS } from '../graph/plan.ts';
import { about, compact, entriesOf, listOf, literal, mapping, required } from '../yaml/forms.ts';
import { descend } from '../yaml/node.ts';
import { DEFAULT_MAX_PARALLEL, maxParallel } from '../yaml/shared-keys.ts';
import { output, step, stepForm } from '../yaml/step-form.ts';
import { expression, flag, text } from '../yaml/values.ts';

const graphNode = mapping({
  do: about(step, 'What it runs'),
  needs: about(listOf(text), 'The nodes that must finish or be skipped first'),
  if: about(expression, 'Skips the node unless this expression is true'),
  join: about(literal(z.enum(['all', 'any'])), 'With any, it starts on the first of its needs that runs'),
  into: about(output, 'A store into which its result is merged'),
  reducer: about(literal(z.enum(REDUCERS)), 'How its result is merged into that store'),
  continue_on_fail: about(flag, 'A failure gives null, and its error in errors'),
  end: about(flag, 'Its success finishes the graph'),
});

export const graph = stepForm(
  'Runs steps as soon as the steps that they need have run',
  {
    nodes: about(required(entriesOf(graphNode, 1), []), 'Nodes by name'),
    result: about(expression, 'Over the final state. By default, the result of the last declared node that ran'),
    max_parallel: maxParallel,
  },
  (body, written, { findings }) => {
    const nodes = body.nodes.map(([name, node]) =>
      compact<GraphNode>({
        name,
        at: findings.source.position(descend(written, ['nodes', name]).keyStart),
        needs: [...new Set(node.needs)],
        do: node.do,
        if: node.if,
        join: node.join === 'any' ? 'any' : undefined,
        into: node.into,
        reducer: node.reducer,
        continueOnFail: node.continue_on_fail || undefined,
        end: node.end || undefined,
      }),
    );
    checkGraph(nodes, findings, ({ name }, ...path) => descend(written, ['nodes', name, ...path]).keyStart);
    return { kind: 'graph', nodes, result: body.result, maxParallel: body.max_parallel ?? DEFAULT_MAX_PARALLEL };
  },
);
