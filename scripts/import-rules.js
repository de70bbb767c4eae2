// What a file of src/ may import. `npm run lint` checks these rules, for imports of types too.

/** A part of src/ may import only itself and the parts before it. */
export const LAYERS = [
  'common',
  'dsl',
  'protocol',
  'workflows',
  'system',
  'project',
  'render',
  'client',
  'activities',
  'triggers',
  'dashboard',
  'worker',
  'embedded',
  'connect.ts',
  'testing',
  'mcp',
  'cli',
  'index.ts',
];

/**
 * Each rule refuses an import when `from` matches the importing file and `to` matches the imported file or package.
 * With `names`, it refuses only those names. With `typesAllowed`, it lets `import type` pass.
 */
export const FORBIDDEN = [
  {
    from: /^(common|dsl|protocol)\//,
    to: /^(node:|@temporalio\/)/,
    why: 'this code also runs inside workflows, so it uses neither Node nor Temporal',
  },
  {
    from: /^workflows\//,
    to: /^(?!(common|dsl|protocol|workflows)\/|@temporalio\/workflow$)/,
    why: 'workflow code imports only common, dsl, protocol and @temporalio/workflow',
  },
  {
    from: /^dashboard\/web\//,
    to: /^(?!(common|dashboard\/web|render)\/|preact|@dagrejs\/dagre$|anser$)/,
    typesAllowed: true,
    why: 'this code runs in a browser',
  },
  {
    from: /^workflows\/steps\//,
    to: /^@temporalio\//,
    why: 'a step uses Temporal only through the engine',
  },
  {
    from: /^(?!workflows\/engine\/commands\.ts$)/,
    to: /^@temporalio\/workflow$/,
    names: [
      'proxyActivities',
      'proxyLocalActivities',
      'scheduleActivity',
      'startChild',
      'executeChild',
      'sleep',
      'condition',
      'getExternalWorkflowHandle',
    ],
    why: 'only engine/commands.ts starts activities, timers, children and signals, so that it can count them',
  },
  {
    from: /^(?!workflows\/)/,
    to: /^workflows\/(?!(preview|run-ahead)\.ts$)/,
    why: 'workflow code runs only in the sandbox, but for a preview and for running ahead; put what is shared in protocol',
  },
  {
    from: /^(?!worker\/)/,
    to: /^@temporalio\/worker(\/|$)/,
    typesAllowed: true,
    why: 'this package loads native code, which only a worker needs',
  },
  {
    from: /^(?!(client|worker)\/temporal-internals\.ts$)/,
    to: /^@temporalio\/[^/]+\//,
    why: "the SDK's internals are used only through temporal-internals.ts",
  },
];

/** An import cycle is allowed only if it passes through a file that matches `through`. */
export const RECURSION = [
  { through: /^dsl\/plan\.ts$/, why: 'A step may be a graph, and the nodes of a graph hold steps.' },
  { through: /^dsl\/yaml\/reader\.ts$/, why: 'Steps hold steps, so reading a step reads steps.' },
  { through: /^workflows\/steps\/run-step\.ts$/, why: 'Steps hold steps, so running a step runs steps.' },
];
