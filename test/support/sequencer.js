import Sequencer from '@jest/test-sequencer';

/** Jest takes a large file for a slow one. These are small, and would be left to run alone at the end. */
const SLOWEST = /\/(docs|engine\/(replay|scale)|crash\/\w+)\.test\.ts$/;

export default class SlowestFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => SLOWEST.test(b.path) - SLOWEST.test(a.path));
  }
}
