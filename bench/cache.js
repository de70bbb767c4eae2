// A folder conversion with nothing to do, and with one changed file. All settings are the defaults.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ECHO, fanOut, pipeline, range, run } from './lab.js';
import { alternate, bound, compare, median, report, show, time } from './measure.js';

const COUNT = 10_000;

const CONVERT = pipeline([
  'tool: {name: file__glob, args: {pattern: "in/*.txt"}}',
  `for_each:
      over: pipe.matches
      on_error: abort
      do:
        shell:
          command: 'echo "$IN" >> ran; tr a-z A-Z < "$IN" > "$OUT"'
          env: {IN: !expr item, OUT: !expr "replace(item, 'in/', 'out/')"}
          cache: {sources: !expr item, creates: !expr "replace(item, 'in/', 'out/')"}
      collect: {transform: {value: count(pipe)}}`,
]);
const MAKEFILE = 'all: $(patsubst in/%,out/%,$(wildcard in/*.txt))\nout/%: in/%\n\ttr a-z A-Z < $< > $@\n';

export async function cache(lab) {
  const files = range(COUNT).map((n) => [`in/${n}.txt`, `line of file ${n}\n`.repeat(1 + (n % 200))]);
  const project = await lab.project(undefined, { ...Object.fromEntries(files), 'out/.keep': '', Makefile: MAKEFILE });
  const commands = () => readFileSync(join(project.root, 'ran'), 'utf8').split('\n').length - 1;
  const convert = () => project.output(CONVERT);
  report('10,000 commands with `cache`, the first time', show(await time(convert, COUNT)));

  const sides = {
    cached: [convert, COUNT],
    echo: [() => project.output(fanOut(ECHO), { items: range(COUNT) }), range(COUNT)],
    make: [() => run('make', ['-s'], { cwd: project.root }), ''],
  };
  const { cached, echo, make } = await alternate(sides, undefined, false);
  compare('the same with nothing to do, against 10,000 `echo`s', cached, echo, '<= 0.25');
  report('the same, against `make`', show(median(cached)), show(median(make)));
  bound('commands that ran with nothing to do', commands() - COUNT, 0, 'commands');

  writeFileSync(join(project.root, 'in/4321.txt'), 'changed\n');
  report('the same with one changed file', show(await time(convert, COUNT)));
  bound('commands that ran for it', commands() - COUNT, 1, 'command');
}
