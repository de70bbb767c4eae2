/** What a planner is asked for, and how its reply is read. */
import { isMap, type Json, own } from '../../common/json.ts';
import { parseJson } from '../../common/parse-json.ts';

export type PlannedTask = { task: string; label: string };

const TASK_KEYS = ['task', 'query', 'topic', 'angle', 'description', 'search', 'instruction'];
const LABEL_KEYS = ['label', 'name', 'title'];

export function planningRequest(maxTasks: number): string {
  return `Reply with only a JSON array of at most ${maxTasks} objects, each of the form {"task": "…", "label": "…"}.`;
}

/** Undefined unless the reply holds a list in which every entry is a task. Prose or a code fence may surround it. */
export function readTasks(reply: Json): PlannedTask[] | undefined {
  const list = typeof reply === 'string' ? listIn(reply.trim()) : reply;
  if (!Array.isArray(list) || list.length === 0) return undefined;
  const tasks = list.map(readTask);
  return tasks.every((task) => task !== undefined) ? tasks : undefined;
}

function listIn(text: string): Json {
  const start = /^\[\s*"/.test(text) ? 0 : text.search(/\[\s*\{/);
  try {
    return start < 0 ? null : parseJson(text.slice(start, text.lastIndexOf(']') + 1));
  } catch {
    return null;
  }
}

function readTask(entry: Json, index: number): PlannedTask | undefined {
  const fields = isMap(entry) ? entry : { task: entry };
  const texts = (keys: string[]) =>
    keys
      .map((key) => own(fields, key))
      .filter((value): value is string => typeof value === 'string' && value.trim() !== '');
  const [named] = texts(TASK_KEYS);
  const [task, label] = named === undefined ? texts(Object.keys(fields)) : [named, ...texts(LABEL_KEYS)];
  return task === undefined ? undefined : { task, label: label ?? `Task ${index + 1}` };
}
