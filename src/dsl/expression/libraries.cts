/**
 * The libraries that only some expressions need. They would slow the start of every worker and every command of the
 * CLI, so they are loaded on first use. Evaluation cannot wait for `import()`, so this file is CommonJS.
 */
export = {
  re2: () => require('re2js') as typeof import('re2js'),
  sha2: () => require('@noble/hashes/sha2') as typeof import('@noble/hashes/sha2'),
  dayjs() {
    const dayjs = require('dayjs') as typeof import('dayjs');
    dayjs.extend(require('dayjs/plugin/utc') as typeof import('dayjs/plugin/utc'));
    return dayjs;
  },
};
