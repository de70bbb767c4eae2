#!/usr/bin/env node
// Stands in for gh. It takes only flags that gh 2.102 has, answers from github.json, and notes each call in calls.jsonl.
import { appendFileSync, readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';

const text = { type: 'string' };
const flag = { type: 'boolean' };
const FLAGS = {
  'pr view': { json: text },
  'pr diff': {},
  'pr list': { json: text, state: text, limit: text },
  'pr comment': { 'body-file': text },
  'pr merge': { squash: flag, 'match-head-commit': text },
  'pr create': { draft: flag, head: text, title: text, 'body-file': text },
  'issue view': { json: text },
  'issue comment': { 'body-file': text },
  'api files': { paginate: flag, jq: text },
  'api permission': { jq: text },
  'repo view': { json: text, jq: text },
};

const [noun, verb, ...args] = process.argv.slice(2);
const endpoint = noun === 'api' && [verb, ...args].find((word) => word.startsWith('repos/'));
const command = endpoint ? `api ${/(\w+)(\?.*)?$/.exec(endpoint)[1]}` : `${noun} ${verb}`;
if (endpoint) args.unshift(verb);
if (!process.env.GH_TOKEN) throw new Error('gh has no token');
const { values, positionals } = parseArgs({ args, options: FLAGS[command], allowPositionals: true });
const body = values['body-file'] === '-' ? readFileSync(0, 'utf8') : undefined;
const call = { command, target: positionals[0], repo: process.env.GH_REPO, ...values, body };
appendFileSync(new URL('calls.jsonl', import.meta.url), `${JSON.stringify(call)}\n`);

const answers = JSON.parse(readFileSync(new URL('github.json', import.meta.url), 'utf8'));
const answer = answers[command] ?? '';
if (answer.error) throw new Error(answer.error);
const pick = (whole) => Object.fromEntries(values.json.split(',').map((field) => [field, whole[field]]));
if (typeof answer === 'string') console.log(answer);
else console.log(JSON.stringify(Array.isArray(answer) ? answer.map(pick) : pick(answer)));
