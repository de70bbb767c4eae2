/**
 * Runs once, before the sandbox's globals are frozen. The SDK captures a stack trace for every promise, which is half
 * of what the interpreter costs, to answer a query that says nothing of a pipeline. The `progress` query does.
 */
(Error as { stackTraceLimit?: number }).stackTraceLimit = 0;
