// Replays recorded histories. Temporal compares only the types and ids of commands, so two steps that changed places,
// or got each other's outcome, would pass. This also compares what each command carries.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { dataConverter } from '../../dist/client/payloads/converter.js';
import { findProject } from '../../dist/project/project.js';
import { InterpreterWorker } from '../../dist/worker/temporal-internals.js';

const BUNDLE = fileURLToPath(new URL('../../dist/worker/workflow-bundle.js', import.meta.url));
/** Times and wording may change from one release to the next. `outcome` was internal to the errors of DOT nodes. */
const FREE_KEYS = new Set(['duration_ms', 'message', 'outcome']);

export const readRecording = (path) => JSON.parse(gunzipSync(readFileSync(path)).toString());

/** Gives a line for each history that does not replay as it was recorded. */
export async function replay({ histories, files }) {
  const root = mkdtempSync(join(tmpdir(), 'qanat-replay-'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const stored = new Map(Object.entries(files).map(([name, text]) => [basename(name), text]));
  const converter = dataConverter({ address: '', namespace: 'default', taskQueue: '' }, findProject(root));
  const sent = [];
  const listener = {
    async encode(payloads, context) {
      sent.push({ ...context, payload: payloads[0] });
      return payloads;
    },
    decode: async (payloads) => payloads,
  };
  const options = {
    workflowBundle: { codePath: BUNDLE },
    dataConverter: { ...converter, payloadCodecs: [listener, ...converter.payloadCodecs] },
  };

  const problems = [];
  const queue = histories.values();
  try {
    for await (const { workflowId, error } of InterpreterWorker.runReplayHistories(options, histories)) {
      const { type, history } = queue.next().value;
      const replayed = replayedFacts(sent.splice(0), workflowId);
      const problem = error?.message ?? difference(recordedFacts(history, type, stored), replayed, '');
      if (problem) problems.push(`${workflowId}: ${problem}`);
    }
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
  return problems;
}

const unpacked = (value) => value?.$packed ?? value;

/** Which effect an activity is for, and what a retry may reuse for it. */
function effectFacts({ key, lineage, since = null, passes = [], effect }) {
  const { command, stdin, name, args, messages } = effect ?? {};
  return { key, lineage, since, passes, command, stdin, name, args, messages };
}

/** Which steps a child workflow is for. */
function childFacts({ scope, job }) {
  return { path: scope.path, attempt: scope.attempt, pipe: scope.pipe, first: job?.first, entries: job?.entries?.length };
}

/** All of a run's result. Of a child's, what the run's result will not show if the child is all that is left to replay. */
function endFacts(value) {
  if (value === null) return undefined;
  if (value.run_id !== undefined) return value;
  return { fault: value.fault, results: value.result?.results, acc: value.result?.acc, pipe: value.result?.pipe };
}

function recordedFacts({ events }, type, stored) {
  const read = ({ payloads: [{ data, metadata }] }) => {
    const value = JSON.parse(Buffer.from(data, 'base64').toString().trim() || 'null');
    return unpacked(metadata.messageType ? JSON.parse(stored.get(value.claimData.sha256)) : value);
  };
  const facts = { activities: {}, children: {} };
  for (const event of events) {
    const activity = event.activityTaskScheduledEventAttributes;
    if (activity?.activityType.name === 'step') facts.activities[activity.activityId] = effectFacts(read(activity.input).call);
    const child = event.startChildWorkflowExecutionInitiatedEventAttributes;
    if (child?.input && read(child.input).scope) facts.children[child.workflowId] = childFacts(read(child.input));
    const end =
      event.workflowExecutionCompletedEventAttributes?.result ??
      event.workflowExecutionFailedEventAttributes?.failure.applicationFailureInfo.details;
    if (end && !['ledger', 'inboxItem', 'event', 'scheduleSlot', 'runQueue', 'lockGuard', 'mailbox'].includes(type)) facts.end = endFacts(read(end));
  }
  // What DOT branches hand to their parent has changed its form. The parent's replay shows that it still reads the old one.
  if (type === 'parallel' && facts.end) {
    const { job } = read(events[0].workflowExecutionStartedEventAttributes.input);
    if (job.entries[0].do.kind === 'node') facts.end.results = undefined;
  }
  return facts;
}

function replayedFacts(sent, ownId) {
  const facts = { activities: {}, children: {} };
  for (const { type, workflowId, activityId, payload } of sent) {
    if (!payload?.data?.length) continue;
    const value = unpacked(JSON.parse(Buffer.from(payload.data).toString().trim() || 'null'));
    if (type === 'activity') {
      if (value?.call) facts.activities[activityId] = effectFacts(value.call);
    } else if (workflowId !== ownId) {
      if (value?.scope) facts.children[workflowId] = childFacts(value);
    } else if (['run_id', 'result', 'fault'].some((key) => value?.[key] !== undefined)) facts.end = endFacts(value);
  }
  return facts;
}

/** The first thing that was recorded and has not come out the same. New fields are allowed. */
function difference(recorded, replayed, path) {
  if (recorded === undefined || recorded === replayed) return undefined;
  // Format 1 gave only the text of a DOT branch that passed, and null for any other.
  if (/results\/\d+$/.test(path) && replayed?.status && recorded?.status === undefined) {
    return difference(recorded, replayed.status === 'pass' ? (replayed.answer ?? replayed.text) : null, path);
  }
  const areObjects = [recorded, replayed].every((each) => typeof each === 'object' && each !== null);
  if (!areObjects || (Array.isArray(recorded) && recorded.length !== replayed.length)) {
    const [before, now] = [recorded, replayed].map((each) => String(JSON.stringify(each)).slice(0, 300));
    return `${path} was ${before} and is now ${now}`;
  }
  return Object.keys(recorded)
    .filter((key) => !FREE_KEYS.has(key))
    .map((key) => difference(recorded[key], replayed[key], `${path}/${key}`))
    .find(Boolean);
}
