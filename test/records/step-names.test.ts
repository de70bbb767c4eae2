import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { matchSteps, onePathFor, type StepName } from '../../src/client/inspect/find-steps.ts';
import { inRunOrder, nest } from '../../src/common/step-paths.ts';
import { fit } from '../../src/render/layout.ts';

const STEPS: StepName[] = [
  { step: 'steps[0]', label: 'files', store: 'files' },
  { step: 'steps[0].do[0]', label: 'apple', named: true },
  { step: 'steps[0].do[0].steps[0]', label: 'wc -l' },
  { step: 'steps[0].do[1]', label: 'a long item that was…', named: true },
  { step: 'steps[0].do[1].steps[0]', label: 'wc -l' },
  { step: 'steps[0].collect', label: 'pipe' },
  { step: 'steps[1].nodes.build', label: 'make' },
  { step: 'steps[2].branches.left', label: 'files' },
];
const pathsOf = (name: string) => matchSteps(name, STEPS).map(({ step }) => step);

test.each([
  ['steps[0]', ['steps[0]']],
  ['files', ['steps[0]']],
  ['build', ['steps[1].nodes.build']],
  ['nodes.build', ['steps[1].nodes.build']],
  ['left', ['steps[2].branches.left']],
  ['collect', ['steps[0].collect']],
  ['do[1]', ['steps[0].do[1]']],
  ['do[*]', ['steps[0].do[0]', 'steps[0].do[1]']],
  ['steps[0].do[*].steps[0]', ['steps[0].do[0].steps[0]', 'steps[0].do[1].steps[0]']],
  ['apple', ['steps[0].do[0]']],
  ['a long it…', ['steps[0].do[1]']],
  ['a long item that was cut short', ['steps[0].do[1]']],
  ['make', ['steps[1].nodes.build']],
  ['app', []],
  ['…', []],
  ['', []],
])('%j names %j', (name, paths) => expect(pathsOf(name)).toEqual(paths));

test('the end of a path becomes a whole path, and an ambiguous name lists the paths', () => {
  const pathFor = (name: string) => onePathFor(name, matchSteps(name, STEPS));
  expect(pathFor('do[*].steps[0]')).toBe('steps[0].do[*].steps[0]');
  expect(pathFor('do[1]')).toBe('steps[0].do[1]');
  expect(() => pathFor('wc -l')).toThrow(/names 2 steps.*\n.*do\[0\]\.steps\[0\]\n.*do\[1\]\.steps\[0\]/);
});

test('a label finds its step at any width that it is shown in', () => {
  const label = fc.stringMatching(/^[A-Z][a-z 日本\t]{0,40}[a-z]$/);
  const finds = (text: string, columns: number) =>
    matchSteps(fit(text, columns), [...STEPS, { step: 'steps[3]', label: text, named: true }]).at(-1)?.step ===
    'steps[3]';
  fc.assert(fc.property(label, fc.integer({ min: 2, max: 60 }), finds), { seed: 11 });
});

test('steps come in the order of the run, in whatever order they were stored', () => {
  const paths = [
    'steps[0]',
    'steps[0].do[2]',
    'steps[0].do[2].steps[0]',
    'steps[0].do[10]',
    'steps[0].collect',
    'steps[1]',
  ];
  const records = paths.map((step, started) => ({ step, started }));
  const shuffled = fc.shuffledSubarray(records, { minLength: records.length });
  fc.assert(
    fc.property(shuffled, (stored) => {
      expect(inRunOrder(stored)).toEqual(records);
      expect(nest(stored)).toHaveLength(2);
    }),
    { seed: 11 },
  );
});
